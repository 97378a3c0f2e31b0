# @package _global_
dataset:
  _target_: crossnet.readers.sets.public.foursquare_twitter
refit: false
