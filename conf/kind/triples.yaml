# @package _global_
defaults:
  - override /encoder: rgcn
  - override /decoder: distmult

kind: triples
stopping:
  metric: mrr
  min_gain: 0.002
  epochs: 40
trainer:
  check_val_every_n_epoch: 1
