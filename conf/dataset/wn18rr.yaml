# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
dataset:
  _target_: crossnet.readers.sets.knowledge.wn18rr
refit: false
