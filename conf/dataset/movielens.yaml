# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: top
dataset:
  _target_: crossnet.readers.sets.bipartite.movielens
  neighbours: 20
  values: ratings  # as in the paper; or links, to recommend films
refit: false
