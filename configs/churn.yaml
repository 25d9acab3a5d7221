# Nodes and links keep failing and returning. A node comes back with the model that it left with.
rounds: 60
topology: {kind: geometric, nodes: 20, radius: 0.35}
model: {kind: mlp}
dynamics:
  churn:                  # probabilities for each round
    node_failure: 0.01    # a node is down 0.01 / (0.01 + 0.2) = 5% of the time,
    node_return: 0.2      # for 1 / 0.2 = 5 rounds on average
    link_failure: 0.05
    link_return: 0.3
