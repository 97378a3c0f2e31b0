# @package _global_
dataset:
  _target_: crossnet.data.sets.public.foursquare_twitter
refit: false
