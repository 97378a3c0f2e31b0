# @package _global_
# Jiang's Figure 3(b): the weights of the two graphs.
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
      ++loss.alpha: "[0.1,0.9],[0.2,0.8],[0.3,0.7],[0.4,0.6],[0.5,0.5],[0.6,0.4],[0.7,0.3],[0.8,0.2],[0.9,0.1]"
