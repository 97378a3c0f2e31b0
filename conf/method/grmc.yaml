_target_: crossnet.solvers.methods.GraphCompletion
factors: null
penalty: null
smoothness: null  # the weight of the graphs' Laplacians
emphasis: null
loss: null  # squared or logistic; by default both are tried and blended
trials: null
