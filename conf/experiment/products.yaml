# @package _global_
# Liu and Yang's table of graph products and transductions, κ.
defaults:
  - override /dataset: courses
evaluation:
  control: false  # the sweep has its own
  protocol: paper
split:
  test: 0.2
method:  # as published: the given graphs alone
  links: 0
  fill_in: 0
  closeness: 0
hydra:
  sweeper:
    params:
      dataset: courses,cora  # and movielens, once you have fetched it
      seed: range(3)
      model: top
      method.product: tensor,cartesian
      method.kappa: walk,diffusion,von_neumann,sigmoid
