# promtool test rules trueup.rules.test.yml
rule_files: [trueup.rules.yml]
tests:
  - name: two web processes raise one alert, and it clears
    interval: 1m
    input_series:
      - {series: 'trueup_alert_firing{instance="a", alert="unknown_too_old"}', values: 1x4 stale}
      - {series: 'trueup_alert_firing{instance="b", alert="unknown_too_old"}', values: 1x4 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: TrueupNeedsSomeoneNow
        exp_alerts:
          - exp_labels: {severity: page, alert: unknown_too_old}
            exp_annotations: {summary: "Trueup: unknown_too_old", runbook: "docs/runbook.md#unknown_too_old"}
      - {eval_time: 6m, alertname: TrueupNeedsSomeoneNow, exp_alerts: []}

  - name: it is down only when no process answers
    interval: 1m
    input_series:
      - {series: 'up{job="trueup", instance="a"}', values: 0x10}
      - {series: 'up{job="trueup", instance="b"}', values: 1x4 0x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrueupDown, exp_alerts: []}
      - eval_time: 8m
        alertname: TrueupDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No Trueup process can answer, or its database is down
              runbook: docs/runbook.md#trueup-is-down
