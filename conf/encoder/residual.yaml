# @package _global_
encoder:
  _target_: crossnet.models.ncn.Residual
  width: 32
  widths: null  # for some graphs instead, such as {acm: 16}
  dropout: 0.3
inputs:
  table_width: 32
  table_scale: 0.1
  feature_scale: 4.0
optimizer:
  lr: 0.005
  table_lr: 0.001  # any faster, and the table learns the training links by heart
