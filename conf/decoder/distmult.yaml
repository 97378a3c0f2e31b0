_target_: crossnet.models.triple_decoders.DistMult
negatives: 1000
loss: softmax  # or logistic
n3: 0.02
scale: 0.3  # the spread of the relations' first values
rules: false
