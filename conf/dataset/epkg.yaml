# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
dataset:
  _target_: crossnet.readers.sets.multilingual.epkg
  languages: [de, es, fr, it, jp, uk]  # any of these
refit: false
