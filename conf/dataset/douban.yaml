# @package _global_
dataset:
  _target_: crossnet.readers.sets.public.douban
refit: false
