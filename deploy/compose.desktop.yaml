# Prometheus and Grafana on Docker Desktop (macOS, Windows):  docker compose -f deploy/compose.desktop.yaml up -d
#
# Its containers live in a virtual machine. They reach the laptop's loopback as host.docker.internal, and their
# ports are published on that loopback alone.
name: dflnet

services:
  prometheus:
    extends: {file: compose.yaml, service: prometheus}
    network_mode: bridge
    command:
      - --config.file=/etc/prometheus/desktop.yml
      - --storage.tsdb.path=/prometheus
    ports:
      - 127.0.0.1:9090:9090
      - 127.0.0.1:3000:3000

  grafana:
    extends: {file: compose.yaml, service: grafana}
    # In Prometheus's network, so that the data source is at 127.0.0.1 here too.
    network_mode: service:prometheus
    environment:
      GF_SERVER_HTTP_ADDR: 0.0.0.0

volumes:
  prometheus:
