# @package _global_
# Liu and Yang's table of baselines.
defaults:
  - override /dataset: courses
evaluation:
  control: false  # the sweep has its own
  protocol: paper
split:
  test: 0.2
hydra:
  sweeper:
    params:
      dataset: courses,cora  # and movielens, once you have fetched it
      seed: range(3)
      model: mc,grmc,tk,top
