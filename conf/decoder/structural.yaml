# @package _global_
decoder:
  _target_: crossnet.models.structural.decoder.Structural
  hidden: 48  # the width of the network that scores a pair
  examples: 2048  # pairs that it sees in one step, for each graph
  candidates: 100  # rescored for each node in a ranking, beside a quarter as many by embedding
  prior: 10.0  # how strongly its weights are held to a path heuristic; more examples outweigh this
  embedding: true  # false scores by structure and features alone
  weights: 0.0  # above 0, also predict the weights of links, with this weight in the loss
stopping:
  metric: mrr
