# The second half of the BPI paper's BALANCE experiment (its Figure 7): accuracy under a small bias, over 300 rounds.
# Assumed, since the paper gives neither: p = 0.5, and `adjacent` for the placement of BALANCE's own evaluation.
base: bpi_base.yaml
seeds: [33, 99, 5, 42, 123]
vary:
  adversary.placement.kind: [adjacent, swap_bpi]
cases:
  erdos_renyi: &erdos_renyi
    topology: {kind: erdos_renyi, nodes: 20, p: 0.5, directed: false}
    adversary.count: 4
    defense: {kind: balance, alpha: 0.25, gamma: 1.5, kappa: 0.5}
    adversary.attack: {kind: fixed_bias, scale: 2.5}
    rounds: 300
  ring:
    <<: *erdos_renyi
    topology: {kind: ring, nodes: 20}
