# The MaxSpAN paper's Figure 9: AAL by the attack's power, with IID data.
# Assumed: epsilon is in 0-255 pixel units, in the paper's Equation 4. Its authors' code is `norm: l2`.
base: maxspan_base.yaml
seeds: 20
vary:
  adversary.attack.epsilon: [50, 100, 250, 500, 1000]
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric: {topology: {kind: geometric, nodes: 25, radius: 0.2}}
  erdos_renyi: {topology: {kind: erdos_renyi, nodes: 25, p: 0.3, directed: true}}
  attachment: {topology: {kind: preferential_attachment, nodes: 25, links: 1}}
