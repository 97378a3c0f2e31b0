# @package _global_
# How many anchors does transfer need?
defaults:
  - override /dataset: acm_dblp
inputs:
  feature_scale: 0  # ACM-DBLP's features are equal for aligned authors, which gives anchors away
evaluation:
  control: false  # single has jobs of its own
hydra:
  sweeper:
    params:
      seed: range(5)
      split.keep_anchors: 0.05,0.1,0.2,0.5,1.0
      model: single,bridge
