# The MaxSpAN paper's Figure 8: accuracy on the geometric graph when the attack starts later.
# The paper's text names only round 25; 50 and 75 are assumed.
base: maxspan_base.yaml
seeds: 20
vary:
  data.partition: [{kind: iid}, {kind: classes, per_node: 3}]
  adversary.start_round: [25, 50, 75]
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
