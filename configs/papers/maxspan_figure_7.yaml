# The MaxSpAN paper's Figure 7: accuracy under the four failure settings of its Table I, with IID data.
# Assumed: nodes and links fail in round 10, and a link fails both ways.
base: maxspan_base.yaml
seeds: 20
vary:
  dynamics.preset: [low, mild, moderate, high]
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric: {topology: {kind: geometric, nodes: 25, radius: 0.2}, dynamics.at_round: 10}
  attachment: {topology: {kind: preferential_attachment, nodes: 25, links: 1}, dynamics.at_round: 10}
