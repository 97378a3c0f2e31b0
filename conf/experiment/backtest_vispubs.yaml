# @package _global_
# Every preset on the co-authorships to come. `report` pools the periods; the small venues are
# graphs=[eurovis,chi,journals].
defaults:
  - override /dataset: vispubs
split:
  horizon: 3
evaluation:
  control: false  # the sweep has its own
hydra:
  sweeper:
    params:
      seed: range(3)
      split.test_from: 2015,2018,2021
      model: separated,vgae,m1,m2,m3,m4,m5,m6,m7,m8,m9,m10,m11,m12,m13,ncn,single,bridge
