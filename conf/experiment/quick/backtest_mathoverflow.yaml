# @package _global_
defaults:
  - /experiment/backtest_mathoverflow
  - /experiment/quick/parts/short
  - override /dataset: demo_timed
split:
  horizon: 2
hydra:
  sweeper:
    params:
      split.test_from: 2017,2019
