# @package _global_
encoder:
  _target_: crossnet.models.ncn.Residual
  width: 32
  widths: null  # for some graphs instead, such as {acm: 16}
  dropout: 0.3
inputs:
  table_width: 32
  table_scale: 0.1
optimizer:
  lr: 0.01
  table_lr: 0.01
