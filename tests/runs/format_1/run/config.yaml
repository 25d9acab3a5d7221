name: kept
seed: 0
rounds: 12
topology:
  kind: ring
  nodes: 4
  directed: false
data:
  dataset:
    kind: spirals:Spirals
  partition:
    kind: iid
model:
  kind: mlp
  hidden: 4
protocol:
  kind: sab
training:
  optimizer: adam
  lr: 0.03
  batch_size: 16
  local_steps: 2
  weight_decay: 0.0
  schedule: constant
  decay_every: 30
  decay_factor: 0.1
  init: shared
adversary:
  start_round: 2
  placement:
    kind: fixed
    nodes: [0]
  attack:
    kind: fgsm
    epsilon: 100.0
    norm: sign
    tracker: frozen
defense:
  kind: none
dynamics:
  at_round: 10
  single_arcs: false
  timeline:
  - at_round: 5
    fail_nodes: [1]
    return_nodes: []
    fail_links: []
    return_links: []
    partition: []
    heal: false
  - at_round: 9
    fail_nodes: []
    return_nodes: [1]
    fail_links: []
    return_links: []
    partition: []
    heal: false
links:
  loss: 0.2
  latency: 0.1
  jitter: 0.5
  compute: 0.0
  slow_nodes: []
  overrides: []
evaluation:
  every: 2
  samples: 60
runtime:
  engine: inline
  gpus_per_node: 0.0
  hosts: 1
  start_timeout: 300.0
  node_timeout: 30.0
  round_timeout: 3600.0
  recoveries: 3
  warm_start: true
checkpoints:
  every: 3
  seconds: 300.0
  keep: 1
metrics:
  enabled: false
  host: "127.0.0.1"
  port: 9464
  linger: 15.0
