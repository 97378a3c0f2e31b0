# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
dataset:
  _target_: crossnet.readers.sets.multilingual.dbp5l
  languages: [el, en, es, fr, ja]  # any of these
refit: false
