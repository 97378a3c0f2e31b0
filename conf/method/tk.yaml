# The tensor kernel: the sides' graphs serve as kernels, with no transduction over their product.
_target_: crossnet.solvers.methods.Top
product: tensor
kappa: walk
scale: 1
penalty: null
reach: null
links: 0
neighbours: null
fill_in: 0
closeness: 0
emphasis: null
loss: null
solver: auto
rank: null
factors: 32
trials: null
