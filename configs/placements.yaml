# A first sweep, in about a minute: does it matter which two of quick.yaml's ten nodes are compromised?
# Run it with `dflnet sweep`, then draw it with `dflnet report sweeps/placements`.
base: quick.yaml
seeds: 4
vary:
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan, capture]
