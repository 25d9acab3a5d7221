# The work that plain.py describes for the other sides.
rounds: 10
topology: {kind: ring_lattice, nodes: 25, degree: 4}
model: {kind: mlp}
protocol: {kind: gossip}
training: {optimizer: sgd, lr: 0.05, batch_size: 64, local_epochs: 1}
evaluation: {every: 5, samples: all}
