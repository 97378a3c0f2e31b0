# @package _global_
# Generated: two graphs, papers and grants, over teams of people.
dataset:
  _target_: crossnet.readers.sets.demo.demo
  people: 1200
  anchors: 0.6
  seed: 0
