# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: top
dataset:
  _target_: crossnet.readers.sets.bipartite.yamanishi
  targets: gpcr  # or nr
refit: false
