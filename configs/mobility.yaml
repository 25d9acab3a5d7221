# Nodes wander in the unit square, and are linked while they are within the radius of each other.
rounds: 60
topology: {kind: geometric, nodes: 20, radius: 0.3}
model: {kind: mlp}
dynamics:
  mobility:
    speed: 0.02           # distance a round: a node crosses the square in about 50 rounds
    turn: 0.3             # how much its heading wavers each round, in radians
