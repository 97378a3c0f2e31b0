# @package _global_
# Neural Common Neighbour, on each graph alone.
defaults:
  - override /encoder: residual
  - override /decoder: ncn
  - override /sharing: none
  - override /regularizer: none
  - override /strategy: joint
