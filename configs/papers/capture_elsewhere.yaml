# As capture.yaml, on the MaxSpAN paper's other two graphs and under its hardest failures.
base: maxspan_base.yaml
seeds: 100..119
vary:
  adversary.placement.kind: [maxspan, hopping_maxspan, capture]
cases:
  erdos_renyi: {topology: {kind: erdos_renyi, nodes: 25, p: 0.3, directed: true}}
  attachment: {topology: {kind: preferential_attachment, nodes: 25, links: 1}}
  high dynamics: {dynamics: {preset: high, at_round: 10}}
