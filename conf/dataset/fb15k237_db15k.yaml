# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
dataset:
  _target_: crossnet.readers.sets.knowledge.fb15k237_db15k
refit: false
