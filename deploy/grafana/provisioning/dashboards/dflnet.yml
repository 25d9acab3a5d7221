apiVersion: 1
providers:
  - name: dflnet
    type: file
    options:
      path: $DFLNET_DASHBOARDS
