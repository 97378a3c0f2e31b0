# @package _global_
# Does a sparser graph gain more? With another data set, name its target too.
defaults:
  - override /dataset: acm_dblp
target: acm
evaluation:
  control: false  # single has jobs of its own
hydra:
  sweeper:
    params:
      seed: range(5)
      ++split.keep_links: 0.05,0.1,0.2,0.5,1.0
      model: single,bridge
