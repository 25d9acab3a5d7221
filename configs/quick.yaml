# A first look, in a few seconds: ten nodes, a small model, two adversaries and a few failures.
name: quick
rounds: 30
topology: {kind: geometric, nodes: 10, radius: 0.45}
model: {kind: mlp}
adversary:
  count: 2
  start_round: 10
  placement: {kind: maxspan}
  attack: {kind: fgsm}
dynamics: {preset: moderate, at_round: 5}
evaluation: {every: 2}
