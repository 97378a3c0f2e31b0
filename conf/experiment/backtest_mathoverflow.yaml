# @package _global_
# Every preset on MathOverflow's last three half-years, which `report` pools.
defaults:
  - override /dataset: mathoverflow
split:
  horizon: 6 months
evaluation:
  control: false  # the sweep has its own
hydra:
  sweeper:
    params:
      split.test_from: 2014-09-01,2015-03-01,2015-09-01
      model: separated,vgae,m1,m2,m3,m4,m5,m6,m7,m8,m9,m10,m11,m12,m13,ncn,single,bridge
