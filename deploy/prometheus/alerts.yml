# Tested by: promtool test rules deploy/prometheus/alerts.test.yml
# A planned failure is part of the experiment, so no rule reads dflnet_node_up.
groups:
  - name: dflnet
    rules:
      # Silent for five minutes, and for ten times the length of its last round.
      - alert: DflnetRunStalled
        expr: |
          time() - dflnet_last_progress_timestamp_seconds > 300
          unless time() - dflnet_last_progress_timestamp_seconds <= 10 * dflnet_round_duration_seconds
          unless dflnet_run_finished == 1
        labels:
          severity: warning
        annotations:
          summary: "Run {{ $labels.run }} has made no progress for {{ $value | humanizeDuration }}."

      # Not increase(): it misses a crash that came before the first scrape, or that moved the run to another port.
      - alert: DflnetNodeCrashed
        expr: |
          max by (run) (max_over_time(dflnet_crashes_total[5m])) > 0
          unless max by (run) (max_over_time(dflnet_crashes_total[5m]))
            <= max by (run) (max_over_time(dflnet_crashes_total[1d] offset 5m))
          unless on (run) last_over_time(dflnet_run_finished[5m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "A process of run {{ $labels.run }} crashed. Its events.jsonl has the cause."

      - alert: DflnetNodesDiverged
        expr: |
          dflnet_diverged_nodes > 0
          unless on (run, instance) dflnet_run_finished == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} node(s) of run {{ $labels.run }} diverged in the {{ $labels.arm }} arm."

      # The wait outlasts a recovery, during which no metrics are served.
      - alert: DflnetRunVanished
        expr: |
          max by (run) (last_over_time(dflnet_run_finished[15m])) == 0
          unless on (run) dflnet_run_finished
        for: 2m
        labels:
          severity: info
        annotations:
          summary: "Run {{ $labels.run }} went away unfinished: it failed, was stopped, or can no longer be reached."
