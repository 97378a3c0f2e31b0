# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: top
dataset:
  _target_: crossnet.data.sets.bipartite.movielens
  neighbours: 20
refit: false
