# @package _global_
dataset:
  _target_: crossnet.readers.sets.vispubs.vispubs
  last_year: null  # later papers are left out; by default the last year that all four venues cover
