# The setting of the BPI paper (Gabrielli and Tolomei, arXiv 2609.01495), which the other bpi files vary.
# Assumed: IID shards, a shared initial model, and an attack from the first round.
rounds: 30
topology: {kind: ring_of_cliques, nodes: 50, cliques: 10}
data: {dataset: {kind: mnist}, partition: {kind: iid}}
model: {kind: mlp, hidden: 128}
protocol: {kind: gossip}
training: {optimizer: adam, lr: 0.01, batch_size: 64, local_epochs: 1}
adversary:
  count: 5
  start_round: 0
  placement: {kind: swap_bpi}
  attack: {kind: badnets}
evaluation: {every: 5, samples: 1000}
