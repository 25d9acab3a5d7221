# The MaxSpAN paper's Figure 3: accuracy under four placements on three graphs, with IID data and with three
# classes a node. maxspan_base.yaml lists what is assumed.
base: maxspan_base.yaml
seeds: 20
vary:
  data.partition: [{kind: iid}, {kind: classes, per_node: 3}]
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric: {topology: {kind: geometric, nodes: 25, radius: 0.2}}
  erdos_renyi: {topology: {kind: erdos_renyi, nodes: 25, p: 0.3, directed: true}}
  attachment: {topology: {kind: preferential_attachment, nodes: 25, links: 1}}
