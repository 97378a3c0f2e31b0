_target_: crossnet.solvers.methods.Completion
factors: null
penalty: null
emphasis: null
loss: null  # squared or logistic; by default both are tried and blended
trials: null
