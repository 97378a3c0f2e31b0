# @package _global_
kind: bipartite
stopping:
  metric: merit  # or map, auc, ap, ndcg@3, ndcg@10, rmse
