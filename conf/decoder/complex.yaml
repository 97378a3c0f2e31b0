_target_: crossnet.models.triple_decoders.ComplEx
negatives: 1000
loss: softmax  # or logistic
n3: 0.05
scale: 0.001  # the spread of the relations' first values
rules: true  # add what the training triples say outright, weighed on validation triples
