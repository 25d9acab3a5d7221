# prometheus.yml for a container of Docker Desktop, where the machine's loopback has another name.
global:
  scrape_interval: 2s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: dflnet
    static_configs:
      - targets:
          - host.docker.internal:9464
          - host.docker.internal:9465
          - host.docker.internal:9466
          - host.docker.internal:9467
          - host.docker.internal:9468
          - host.docker.internal:9469
          - host.docker.internal:9470
          - host.docker.internal:9471
          - host.docker.internal:9472
          - host.docker.internal:9473
