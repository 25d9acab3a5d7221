rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a run stalls after five silent minutes, unless its rounds are long or it has finished
    interval: 1m
    input_series:
      - {series: 'dflnet_last_progress_timestamp_seconds{run="stuck"}', values: 0 60 120x10}
      - {series: 'dflnet_round_duration_seconds{run="stuck"}', values: 1x12}
      - {series: 'dflnet_run_finished{run="stuck"}', values: 0x12}
      - {series: 'dflnet_last_progress_timestamp_seconds{run="no-round-yet"}', values: 0x12}
      - {series: 'dflnet_run_finished{run="no-round-yet"}', values: 0x12}
      - {series: 'dflnet_last_progress_timestamp_seconds{run="slow"}', values: 0x12}
      - {series: 'dflnet_round_duration_seconds{run="slow"}', values: 400x12}
      - {series: 'dflnet_run_finished{run="slow"}', values: 0x12}
      - {series: 'dflnet_last_progress_timestamp_seconds{run="done"}', values: 0x12}
      - {series: 'dflnet_run_finished{run="done"}', values: 1x12}
    alert_rule_test:
      - {alertname: DflnetRunStalled, eval_time: 5m, exp_alerts: []}
      - alertname: DflnetRunStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {run: stuck, severity: warning}
            exp_annotations: {summary: Run stuck has made no progress for 6m 0s.}
          - exp_labels: {run: no-round-yet, severity: warning}
            exp_annotations: {summary: Run no-round-yet has made no progress for 8m 0s.}

  - name: each crash alerts for five minutes, even if the run comes back on another port
    interval: 1m
    input_series:
      - {series: 'dflnet_crashes_total{run="a", instance="9465"}', values: 0x9 stale}
      - {series: 'dflnet_crashes_total{run="a", instance="9464"}', values: _x10 1x9 2x9}
    alert_rule_test:
      - {alertname: DflnetNodeCrashed, eval_time: 9m, exp_alerts: []}
      - alertname: DflnetNodeCrashed
        eval_time: 11m
        exp_alerts: &crashed
          - exp_labels: {run: a, severity: warning}
            exp_annotations: {summary: A process of run a crashed. Its events.jsonl has the cause.}
      - {alertname: DflnetNodeCrashed, eval_time: 17m, exp_alerts: []}
      - {alertname: DflnetNodeCrashed, eval_time: 21m, exp_alerts: *crashed}

  - name: a crash before the first scrape alerts
    interval: 1m
    input_series:
      - {series: 'dflnet_crashes_total{run="a"}', values: 1x3}
    alert_rule_test:
      - {alertname: DflnetNodeCrashed, eval_time: 1m, exp_alerts: *crashed}

  - name: divergence alerts by arm
    interval: 1m
    input_series:
      - {series: 'dflnet_diverged_nodes{run="a", arm="attacked"}', values: 0 0 3 3}
      - {series: 'dflnet_diverged_nodes{run="a", arm="clean"}', values: 0x3}
      - {series: 'dflnet_run_finished{run="a"}', values: 0x3}
    alert_rule_test:
      - {alertname: DflnetNodesDiverged, eval_time: 1m, exp_alerts: []}
      - alertname: DflnetNodesDiverged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {run: a, arm: attacked, severity: warning}
            exp_annotations: {summary: 3 node(s) of run a diverged in the attacked arm.}

  - name: a run that goes away unfinished alerts, and one that recovers does not
    interval: 1m
    input_series:
      - {series: 'dflnet_run_finished{run="killed"}', values: 0 0 stale}
      - {series: 'dflnet_run_finished{run="recovered"}', values: 0 0 stale 0x20}
    alert_rule_test:
      - {alertname: DflnetRunVanished, eval_time: 3m, exp_alerts: []}
      - alertname: DflnetRunVanished
        eval_time: 5m
        exp_alerts:
          - exp_labels: {run: killed, severity: info}
            exp_annotations:
              summary: "Run killed went away unfinished: it failed, was stopped, or can no longer be reached."
      - {alertname: DflnetRunVanished, eval_time: 20m, exp_alerts: []}

  - name: a planned failure raises nothing
    interval: 1m
    input_series:
      - {series: 'dflnet_node_up{run="a", node="3"}', values: 1 1 0x10}
      - {series: 'dflnet_crashes_total{run="a"}', values: 0x12}
      - {series: 'dflnet_diverged_nodes{run="a", arm="clean"}', values: 0x12}
      - {series: 'dflnet_last_progress_timestamp_seconds{run="a"}', values: 0+60x12}
      - {series: 'dflnet_run_finished{run="a"}', values: 0x12}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1h])', eval_time: 12m, exp_samples: []}

  - name: a finished run raises nothing, whatever befell it on the way
    interval: 1m
    input_series:
      - {series: 'dflnet_crashes_total{run="a"}', values: 0 1 1 stale}
      - {series: 'dflnet_diverged_nodes{run="a", arm="clean"}', values: 0 2 2 stale}
      - {series: 'dflnet_last_progress_timestamp_seconds{run="a"}', values: 0 60 120 stale}
      - {series: 'dflnet_run_finished{run="a"}', values: 0 0 1 stale}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2m, exp_samples: []}
      - {expr: 'count_over_time(ALERTS[28m])', eval_time: 30m, exp_samples: []}
