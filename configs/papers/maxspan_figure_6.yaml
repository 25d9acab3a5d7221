# The MaxSpAN paper's Figure 6: AAL on the three graphs with IID data, with the degree placement added.
# maxspan_base.yaml lists what is assumed.
base: maxspan_base.yaml
seeds: 20
vary:
  adversary.placement.kind: [random, degree, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric: {topology: {kind: geometric, nodes: 25, radius: 0.2}}
  erdos_renyi: {topology: {kind: erdos_renyi, nodes: 25, p: 0.3, directed: true}}
  attachment: {topology: {kind: preferential_attachment, nodes: 25, links: 1}}
