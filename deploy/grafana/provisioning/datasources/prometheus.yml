apiVersion: 1
datasources:
  - name: dflnet
    uid: dflnet-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 2s # The scrape interval.
