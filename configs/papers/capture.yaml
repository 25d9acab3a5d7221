# dflnet's own `capture` against the MaxSpAN paper's two strategies, in that paper's main setting.
# These seeds played no part in developing it.
base: maxspan_base.yaml
seeds: 100..119
vary:
  adversary.placement.kind: [maxspan, hopping_maxspan, capture]
