# Prometheus rules for the endpoint. docs/serving.md describes the metrics.
groups:
  - name: cxrflow
    rules:
      - alert: CxrflowDrift
        expr: max by (job) (cxrflow_drift) > 0.25
        for: 30m
        annotations:
          summary: Recent X-rays differ from the training data. Label some, and run `cxrflow evaluate` on them.
      - alert: CxrflowErrors
        expr: >-
          sum by (job) (rate(cxrflow_requests_total{status=~"5..", route!="/readyz"}[5m]))
          / sum by (job) (rate(cxrflow_requests_total{route=~"/predict.*|/explain"}[5m])) > 0.05
        for: 10m
        annotations:
          summary: Over 5% of requests fail. cxrflow_refusals_total says why.
      - alert: CxrflowChampionRefused
        expr: max by (job) (cxrflow_champion_refused) == 1
        for: 5m
        annotations:
          summary: The champion is not being served. GET /model says why.
      - alert: CxrflowChampionOld
        expr: time() - max by (job) (cxrflow_model_created_seconds > 0) > 90 * 86400
        annotations:
          summary: The served version was registered over 90 days ago. Check that retraining runs.
      - alert: CxrflowBelowFloor
        expr: max by (job) (cxrflow_below_floor) == 1
        for: 5m
        annotations:
          summary: On labelled answers, the served version is clearly below a floor. See the report of `cxrflow monitor`.
      - alert: CxrflowRecordsDropped
        expr: sum by (job) (increase(cxrflow_records_dropped_total[15m])) > 0
        annotations:
          summary: Some answers were given and not recorded. Check the endpoint's way to CXRFLOW_ANSWERS_REMOTE.
