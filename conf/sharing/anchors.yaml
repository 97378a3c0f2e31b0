_target_: crossnet.models.sharing.Anchors
check: true  # also train without any alignment that fits the links no better than chance, and keep that if it is clearly better
rounds: null  # of inferring further anchors, where that earns its use: 15, or 3 past 400,000 nodes, and 5 for triples; 0 for none
margin: 0.2  # the share that an inferred anchor needs; for triples, its lead over its rivals
gates: false  # pass messages between the tied nodes of plain graphs
