# @package _global_
dataset:
  _target_: crossnet.data.sets.public.douban
refit: false
