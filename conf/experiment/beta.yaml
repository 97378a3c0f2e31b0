# @package _global_
# Jiang's Figure 3(a): the weight of alignment reconstruction. At 1 no link would be learned.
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
      model: m13
      loss.beta: 0,0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9
