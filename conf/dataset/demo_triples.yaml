# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
# Generated: three knowledge graphs, en, fr and ja, that each know a part of one world.
dataset:
  _target_: crossnet.readers.sets.demo_triples.demo_triples
  people: 600
  anchors: 0.6
  seed: 0
