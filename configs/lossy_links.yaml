# Lossy, slow links and a straggler, on an emulated clock: the run itself never waits.
rounds: 60
topology: {kind: ring_lattice, nodes: 12, degree: 4}
model: {kind: mlp}
links:
  loss: 0.1
  latency: 0.05           # seconds
  jitter: 0.1             # up to this many seconds more
  bandwidth: 2500000      # bytes a second (20 Mbit/s): a message of 0.81 MB takes 0.33 s
  compute: 0.2            # seconds of work before a node sends
  slow_nodes:
    - {nodes: [3], factor: 3}   # its messages arrive after 0.98 to 1.08 s, so most are late
  deadline: 1.0
  overrides:
    - {links: [[7, 8]], loss: 0.5}
