# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: top
dataset:
  _target_: crossnet.readers.sets.bipartite.cora
  neighbours: 20
refit: false
