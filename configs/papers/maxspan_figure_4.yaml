# The MaxSpAN paper's Figure 4: AAL as each of the three graphs grows denser. The paper's "initial graph size" of a
# preferential-attachment graph is taken as the links that each new node makes.
base: maxspan_base.yaml
seeds: 20
vary:
  data.partition: [{kind: iid}, {kind: classes, per_node: 3}]
  adversary.placement.kind: [random, eigenvector, maxspan, hopping_maxspan]
cases:
  geometric 0.2: {topology: {kind: geometric, nodes: 25, radius: 0.2}}
  geometric 0.4: {topology: {kind: geometric, nodes: 25, radius: 0.4}}
  geometric 0.6: {topology: {kind: geometric, nodes: 25, radius: 0.6}}
  erdos_renyi 0.1: {topology: {kind: erdos_renyi, nodes: 25, p: 0.1, directed: true}}
  erdos_renyi 0.3: {topology: {kind: erdos_renyi, nodes: 25, p: 0.3, directed: true}}
  erdos_renyi 0.5: {topology: {kind: erdos_renyi, nodes: 25, p: 0.5, directed: true}}
  attachment 1: {topology: {kind: preferential_attachment, nodes: 25, links: 1}}
  attachment 2: {topology: {kind: preferential_attachment, nodes: 25, links: 2}}
  attachment 6: {topology: {kind: preferential_attachment, nodes: 25, links: 6}}
