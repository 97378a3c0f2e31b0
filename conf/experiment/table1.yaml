# @package _global_
# Jiang's Table 1: the two baselines and the thirteen models.
defaults:
  - override /dataset: acm_dblp
split:
  by: random
evaluation:
  control: false  # the sweep has its own
  protocol: paper
hydra:
  sweeper:
    params:
      seed: range(10)
      model: separated,vgae,m1,m2,m3,m4,m5,m6,m7,m8,m9,m10,m11,m12,m13
