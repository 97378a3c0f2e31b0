# @package _global_
encoder:
  _target_: crossnet.models.rgcn.RGCN
  width: 64
  widths: null  # for some graphs instead, such as {en: 32}
  depth: 2
  bases: 2
  edge_dropout: 0.2
inputs:
  table_scale: 0.1
optimizer:
  lr: 0.01
  table_lr: 0.02
batch:
  triples: 5000  # more than usual, since every step passes messages over the whole graph
