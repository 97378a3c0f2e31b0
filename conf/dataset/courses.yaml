# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: top
dataset:
  _target_: crossnet.readers.sets.bipartite.courses
  school: mit  # cmu, princeton, cmu_split (the authors' graph, labels and split) or cmu_cells (less the split)
  neighbours: 20
refit: false
