# Prometheus and Grafana on Linux:  docker compose -f deploy/compose.yaml up -d
# Then open http://127.0.0.1:3000. Grafana has no account, and so no password: see grafana/grafana.ini.
#
# A run, or a forwarded port, listens on 127.0.0.1, which a container on a bridge cannot reach.
# So both share the machine's network, and listen on its loopback alone. Docker Desktop: compose.desktop.yaml.
name: dflnet

services:
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.1
    network_mode: host
    depends_on: [prometheus]
    environment:
      DFLNET_DASHBOARDS: /etc/grafana/dashboards
      GF_SERVER_HTTP_ADDR: 127.0.0.1
    volumes:
      - ./grafana:/etc/grafana:ro

volumes:
  prometheus:
