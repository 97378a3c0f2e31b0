# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
dataset:
  _target_: crossnet.data.sets.knowledge.wn18rr
refit: false
