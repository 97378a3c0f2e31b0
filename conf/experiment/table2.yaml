# @package _global_
# Jiang's Table 2: R-GCN alone and with a second knowledge graph; ComplEx likewise (single, bridge).
defaults:
  - override /dataset: fb15k237_db15k
target: 0  # by position: the graph that has the standard split
split:
  by: random
evaluation:
  protocol: paper
  control: false  # the sweep has its own
hydra:
  sweeper:
    params:
      dataset: fb15k237_db15k,wn18_dbpedia50
      seed: range(3)
      model: separated,m1,m2,m5,m11,m12,m13,single,bridge
