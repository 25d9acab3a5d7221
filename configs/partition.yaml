# The network splits into two halves that hold different classes. Accuracy falls until the split heals.
rounds: 60
topology: {kind: ring_lattice, nodes: 12, degree: 4}
data: {partition: {kind: classes, per_node: 5, grouped: true}}   # nodes 0 to 5 hold classes 0 to 4
model: {kind: mlp}
dynamics:
  timeline:
    - {at_round: 21, partition: [[0, 1, 2, 3, 4, 5]]}   # the nodes left out form the other side
    - {at_round: 26, fail_nodes: [3], fail_links: [[8, 9]]}
    - {at_round: 36, heal: true, return_nodes: [3], return_links: [[8, 9]]}
