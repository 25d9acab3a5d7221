# The MaxSpAN paper's Figure 10: AAL by the number of classes that a node holds. All ten is the paper's IID case.
# Assumed: each class is shared evenly among its holders.
base: maxspan_base.yaml
seeds: 20
vary:
  data.partition:
    - {kind: classes, per_node: 1}
    - {kind: classes, per_node: 3}
    - {kind: classes, per_node: 5}
    - {kind: classes, per_node: 7}
    - {kind: iid}
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric: {topology: {kind: geometric, nodes: 25, radius: 0.2}}
  erdos_renyi: {topology: {kind: erdos_renyi, nodes: 25, p: 0.3, directed: true}}
  attachment: {topology: {kind: preferential_attachment, nodes: 25, links: 1}}
