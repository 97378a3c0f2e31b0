# @package _global_
dataset:
  _target_: crossnet.readers.sets.public.acm_dblp
  features: true  # equal for aligned authors, so turn them off to study the share of anchors
refit: false
