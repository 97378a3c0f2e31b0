# @package _global_
dataset:
  _target_: crossnet.readers.sets.mathoverflow.mathoverflow
refit: false
