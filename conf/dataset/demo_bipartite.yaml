# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: top
# Generated: readers who borrow books on the topics that they like.
dataset:
  _target_: crossnet.readers.sets.demo_bipartite.demo_bipartite
  readers: 400
  seed: 0
