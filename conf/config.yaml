# Each entry may override the picks of those before it: a kind picks the paper's encoder and decoder, a preset
# picks among the groups, and a data set picks its kind and that kind's recommended preset. Presets hold no
# values, which would leak into a choice made on the command line.
defaults:
  - _self_
  - encoder: gcn
  - decoder: dot
  - sharing: none
  - regularizer: none
  - strategy: joint
  - sampler: uniform
  - feature: none
  - metric: none
  - method: none
  - kind: graphs
  - model: bridge
  - dataset: demo
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
target: null  # the graph that drives early stopping and the headline; by default all count
refit: null  # train again on every known link, and answer from that; by default, except in sweeps and on public sets

split:
  seed: null  # follows `seed`
  valid: 0.1
  test: 0.1
  by: auto  # time, group or random; auto is the first of these that the links allow
  valid_from: null  # dates for a split by time; by default they follow the shares
  test_from: null
  horizon: null  # how far ahead to predict and to test, such as 3, or "90 days" for dates; by default, the test period
  folds: null  # cross-validate in this many folds, in place of one test share
  new: null  # hold out whole nodes: nodes; or the rows, columns or both of a table or a directed graph
  keep_anchors: 1.0  # the share of anchors that training sees
  keep_links: null  # the share of a graph's training links that it sees, such as {acm: 0.1}; a number is the target's

inputs:
  table_width: 64  # columns of each graph's learned table; 0 for features alone, null for the encoder's width
  table_scale: 0.3  # the spread of its first values
  feature_scale: 2.5  # the length of a typical row of features; 0 ignores features

loss:
  alpha: null  # per graph, such as {acm: 3, dblp: 1}; equal by default
  beta: 0.5  # the share of the alignment terms
  gamma: null  # per pair of graphs, such as {acm--dblp: 1}; equal by default

batch:
  sample: null  # train plain graphs in mini-batches; by default once nodes + links / 4 pass 500,000
  links: 4096  # of each graph, in a mini-batch
  neighbours: 10  # drawn for each node in the last layer; half as many in the one before, and so on
  most_steps: 1000  # in mini-batches, unless trainer.max_steps or trainer.max_epochs is set
  triples: 2000  # in one step, from all knowledge graphs together; each is asked from both ends
  least_steps: 10  # in one epoch of triples, so that a small data set takes smaller steps
  check_memory: true  # refuse a job that is estimated not to fit

optimizer:
  method: adam  # or adagrad
  lr: 0.005
  table_lr: 0.05
  table_decay: 0.0  # AdamW's; a mini-batch decays only the rows that it touches

stopping:
  metric: auc  # or ap, mrr, or merit, the mean of mrr and auc; on the validation links
  patience: 10  # validations without a gain before a phase ends; null never stops early
  min_gain: 0.0002
  epochs: 1000  # the most, unless trainer.max_steps or trainer.max_epochs is set

evaluation:
  protocol: strict  # or paper, which lets nodes without a training link into the headline metrics
  baselines: true
  control: true  # among the baselines, train the same model without the other graphs, to say how much they helped
  filter: all  # which known links are no negatives in a ranking: all, train_valid or train
  scored_links: 50000  # per plain graph; more held-out links than this are sampled for AUC and AP
  ranked_links: 50000  # per graph; more test links than this are sampled for MRR and Hits@k
  ranked_valid_links: 2000  # the same for validation links
  ranked_cells: 2000000000  # fewer are ranked where 2 × links × nodes would pass this

# Arguments of Lightning's Trainer; any other may be added. An epoch is one pass over the training links.
trainer:
  accelerator: auto  # cuda where there is a GPU, else cpu
  max_steps: -1
  max_epochs: null
  check_val_every_n_epoch: 10
  enable_progress_bar: true

checkpoint:
  every_seconds: 30

wandb:
  mode: auto  # online if logged in, else offline; or online, offline, disabled
  project: null  # WANDB_PROJECT, or crossnet
  entity: null
  group: null  # in a sweep, the name of its folder
  tags: []  # besides the kind of data, the data set and the model
  artifact: false  # upload the model, with the nodes' names and the links

hydra:
  output_subdir: null
  job:
    chdir: false
  sweep:
    subdir: ""  # each job names its folder by its settings
