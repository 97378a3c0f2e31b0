# @package _global_
decoder:
  _target_: crossnet.models.structural.Structural
  hidden: 48  # the width of the network that scores a pair
  examples: 2048  # pairs that it sees in one step, for each graph; graphs that share it divide twice that
  candidates: 100  # of each node, that the network scores in a ranking; twice as many in a large question to predict
  prior: 10.0  # how strongly its weights are held to a path heuristic; more examples outweigh this
  embedding: true  # false scores by structure and features alone
  weights: 0.0  # above 0, also predict the weights of links, with this weight in the loss
stopping:
  metric: merit  # where ranks are too low to show progress, AUC still does
  patience: 4
trainer:
  check_val_every_n_epoch: 20  # ranking takes as long as several steps
