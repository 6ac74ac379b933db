# Prometheus alert rules for one Triyoke installation.
groups:
  - name: triyoke
    rules:
      - alert: TriyokeRoleHasNoWorker
        expr: max by (role) (triyoke_steps_demand) > 0 unless on (role) sum by (role) (triyoke_slots) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Steps wait for the {{ $labels.role }} role, which has no worker. Check its deployment and autoscaler."
      - alert: TriyokeStepsWaitLong
        expr: histogram_quantile(0.9, sum by (role, le) (rate(triyoke_queue_wait_seconds_bucket[30m]))) > 300
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Steps wait over five minutes for the {{ $labels.role }} role. Add replicas or slots."
      - alert: TriyokeWorkersGoSilent
        expr: sum by (role) (increase(triyoke_takeovers_total[30m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "Steps keep being taken back from {{ $labels.role }} workers. Look for crashes and memory limits."
      - alert: TriyokeStepsFail
        expr: sum by (role) (increase(triyoke_steps_total{outcome=~"failure|outage|abandoned"}[30m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "Steps of the {{ $labels.role }} keep being interrupted. The workers' logs say why."
      - alert: TriyokeModelCallsFail
        expr: |
          sum by (model) (rate(triyoke_model_call_seconds_count{outcome!="ok"}[15m]))
            / sum by (model) (rate(triyoke_model_call_seconds_count[15m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over a quarter of the calls to {{ $labels.model }} fail. Check the provider, the key and the quota."
      - alert: TriyokeCacheShareLow
        expr: |
          sum by (model) (increase(triyoke_tokens_total{role!="app", kind="cache_read"}[1h]))
            / (sum by (model) (increase(triyoke_tokens_total{role!="app", kind!="output"}[1h])) > 5e6) < 0.5
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Under half of the prompt tokens for {{ $labels.model }} are cached. A gateway may be in the way."
      - alert: TriyokeSpendHigh
        expr: sum(increase(triyoke_cost_usd_total[1h])) > 200
        labels: { severity: warning }
        annotations:
          summary: "Over $200 was spent in an hour. policy.daily_usd sets a hard limit."
