# The MaxSpAN paper's Figure 5: AAL by network size and share of adversaries, with IID data.
# A share is rounded down, so 10% of 25 nodes is 2, as in the paper.
base: maxspan_base.yaml
seeds: 20
vary:
  topology.nodes: [10, 25, 50, 100]
  adversary.fraction: [0.1, 0.2]
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric: {topology: {kind: geometric, radius: 0.2}}
  attachment: {topology: {kind: preferential_attachment, links: 1}}
