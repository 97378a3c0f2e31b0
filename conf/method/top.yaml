# Each setting takes one value or a list to choose among; null leaves the choice to validation.
_target_: crossnet.solvers.methods.Top
product: null  # cartesian, tensor, or the import path of a function (a, b)
kappa: null  # diffusion, von_neumann, walk, sigmoid, or the import path of a function (z, scale)
scale: null
penalty: null  # λ
reach: null  # a side's graph is (1 − reach) I + reach G; chosen for each side
links: null  # the share in the graphs of similarity by training links; several shares are blended
neighbours: null  # the strongest edges kept at each vertex, or all
fill_in: null  # for positives only: the share of its neighbours' links that a vertex without any gets
closeness: null  # for positives only in one set: how likely a link is between similar vertices
emphasis: null  # a link weighs as the percentile of its value, to this power
loss: squared  # or logistic
solver: auto  # exact or low_rank
# By default all up to 3,000 vertices on the longest side, 256 up to 20,000, then 64. On three or more sides
# that default is halved until the sides' ranks multiply to at most 2²⁴.
rank: null  # eigenvectors for each side
factors: 32  # of the low-rank solver
trials: null  # the most settings to try: 120, and fewer on large data
