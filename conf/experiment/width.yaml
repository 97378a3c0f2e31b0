# @package _global_
# Jiang's Figure 4: the number of dimensions, d.
defaults:
  - override /dataset: acm_dblp
split:
  by: random
evaluation:
  protocol: paper
  baselines: false
hydra:
  sweeper:
    params:
      seed: range(3)
      model: separated,m5,m11
      encoder.width: 2,4,8,16,32,64,128,256
