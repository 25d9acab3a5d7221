# The BPI paper's BadNets table: the backdoor's success rate (asr) for seven placements on six graph families.
# The seeds are the paper's, but they draw other graphs here. bpi_base.yaml lists what is assumed.
base: bpi_base.yaml
seeds: [33, 99, 5, 42, 123]
vary:
  adversary.placement.kind: [random, degree, betweenness, eigenvector, maxspan, greedy_bpi, swap_bpi]
cases:
  ring_of_cliques: {topology: {kind: ring_of_cliques, nodes: 50, cliques: 10}}
  dragonfly: {topology: {kind: dragonfly, nodes: 50, cliques: 10}}
  scale_free: {topology: {kind: preferential_attachment, nodes: 50, links: 2}}
  dc_sbm: {topology: {kind: dc_sbm, nodes: 50, blocks: 5}}
  core_periphery: {topology: {kind: core_periphery, nodes: 50, core: 10}}
  geometric: {topology: {kind: geometric, nodes: 50, radius: 0.17}}
