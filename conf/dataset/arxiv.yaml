# @package _global_
dataset:
  _target_: crossnet.readers.sets.public.arxiv
  layers: [3, 6]  # any of 1 to 13, or all
refit: false
