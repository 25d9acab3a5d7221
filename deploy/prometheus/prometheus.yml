global:
  # A round can take well under a second, and a whole run a minute.
  scrape_interval: 2s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  # A run takes the first free port of these ten, so most of them are down most of the time.
  # The `run` label tells runs apart.
  - job_name: dflnet
    static_configs:
      - targets:
          - 127.0.0.1:9464
          - 127.0.0.1:9465
          - 127.0.0.1:9466
          - 127.0.0.1:9467
          - 127.0.0.1:9468
          - 127.0.0.1:9469
          - 127.0.0.1:9470
          - 127.0.0.1:9471
          - 127.0.0.1:9472
          - 127.0.0.1:9473
