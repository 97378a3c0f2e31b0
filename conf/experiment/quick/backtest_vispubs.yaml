# @package _global_
defaults:
  - /experiment/backtest_vispubs
  - /experiment/quick/parts/short
  - override /dataset: demo_timed
hydra:
  sweeper:
    params:
      seed: 0,1
      split.test_from: 2015,2018
