# A backdoor from two well-placed nodes: accuracy stays as it was while the attack's success rate (ASR) climbs.
name: backdoor
rounds: 30
topology: {kind: preferential_attachment, nodes: 12, links: 2}
model: {kind: mlp}
protocol: {kind: gossip}
training: {lr: 0.01, batch_size: 64, local_steps: 20}
adversary:
  count: 2
  placement: {kind: swap_bpi}
  attack: {kind: badnets}
