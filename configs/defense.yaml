# A robust rule against four adversaries. Compare it with --set defense.kind=none.
name: defense
rounds: 25
topology: {kind: regular, nodes: 20, degree: 10}
model: {kind: mlp}
protocol: {kind: gossip}
training: {batch_size: 64, local_steps: 10}
adversary:
  count: 4
  placement: {kind: random}
  attack: {kind: fixed_bias}
defense: {kind: balance}
