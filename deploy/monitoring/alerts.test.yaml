# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: only a role with work and no worker alerts
    interval: 1m
    input_series:
      - { series: 'triyoke_steps_demand{role="planner"}', values: 0x20 }
      - { series: 'triyoke_steps_demand{role="generator"}', values: 2x20 }
      - { series: 'triyoke_steps_demand{role="evaluator"}', values: 2x20 }
      - { series: 'triyoke_slots{role="generator"}', values: 5x20 }
    alert_rule_test:
      - alertname: TriyokeRoleHasNoWorker
        eval_time: 15m
        exp_alerts:
          - exp_labels: { role: evaluator, severity: critical }
            exp_annotations:
              summary: Steps wait for the evaluator role, which has no worker. Check its deployment and autoscaler.
  - name: a poor cache share alerts only where there are many tokens
    interval: 1m
    input_series:
      - { series: 'triyoke_tokens_total{model="busy", kind="input"}', values: 0+200000x120 }
      - { series: 'triyoke_tokens_total{model="busy", kind="cache_read"}', values: 0+1000x120 }
      - { series: 'triyoke_tokens_total{model="quiet", kind="input"}', values: 0+200x120 }
      - { series: 'triyoke_tokens_total{model="quiet", kind="cache_read"}', values: 0x120 }
    alert_rule_test:
      - alertname: TriyokeCacheShareLow
        eval_time: 2h
        exp_alerts:
          - exp_labels: { model: busy, severity: warning }
            exp_annotations:
              summary: Under half of the prompt tokens for busy are cached. A gateway may be in the way.
