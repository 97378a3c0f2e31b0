# @package _global_
# Generated: two graphs, papers and grants, of groups of people in the years 2001 to 2020.
dataset:
  _target_: crossnet.readers.sets.demo_timed.demo_timed
  people: 600
  seed: 0
