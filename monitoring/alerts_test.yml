# Run with: promtool test rules monitoring/alerts_test.yml
# In each test the database "bad" has the fault, and "good" does not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'skipstone_gate_mismatches_total{database="bad"}', values: 0x4 1x100 }
      - { series: 'skipstone_gate_mismatches_total{database="good"}', values: 0x100 }
      - { series: 'skipstone_warnings{database="bad"}', values: 1x100 }
      - { series: 'skipstone_warnings{database="good"}', values: 1x3 0x100 }
      - { series: 'skipstone_unusable_tables{database="bad",column_family="users",level="0"}', values: 1x5 0x100 }
      - { series: 'skipstone_unusable_tables{database="bad",column_family="users",level="6"}', values: 0x5 1x100 }
      - { series: 'skipstone_unusable_tables{database="good",column_family="users",level="6"}', values: 0x100 }
      - { series: 'skipstone_gate_enabled{database="bad"}', values: 0x100 }
      - { series: 'skipstone_gate_enabled{database="good"}', values: 0x30 1x100 }
      - { series: 'skipstone_false_positives_total{database="bad",column_family="users"}', values: 0+6000x100 }
      - { series: 'skipstone_reads_skipped_total{database="bad",column_family="users"}', values: 0+100000x100 }
      - { series: 'skipstone_false_positives_total{database="good",column_family="users"}', values: 0+6000x100 }
      - { series: 'skipstone_reads_skipped_total{database="good",column_family="users"}', values: 0+6000000x100 }
    alert_rule_test:
      - { eval_time: 3m, alertname: SkipstoneAuditMismatch, exp_alerts: [] }
      - eval_time: 6m
        alertname: SkipstoneAuditMismatch
        exp_alerts:
          - exp_labels: { severity: critical, database: bad }
            exp_annotations:
              summary: "bad: an audit found a key that Skipstone had called absent. Run skipstone verify --deep."
      - { eval_time: 5m, alertname: SkipstoneWarning, exp_alerts: [] }
      - eval_time: 15m
        alertname: SkipstoneWarning
        exp_alerts:
          - exp_labels: { severity: warning, database: bad }
            exp_annotations:
              summary: "bad: Skipstone has a warning. Its text is in RocksDB's LOG."
      - eval_time: 12m
        alertname: SkipstoneUnusableFilters
        exp_alerts:
          - exp_labels: { severity: warning, database: bad, column_family: users }
            exp_annotations:
              summary: "bad: tables of users have a missing or damaged filter. Run skipstone inspect."
      - { eval_time: 30m, alertname: SkipstoneGateOff, exp_alerts: [] }
      - eval_time: 70m
        alertname: SkipstoneGateOff
        exp_alerts:
          - exp_labels: { severity: warning, database: bad }
            exp_annotations:
              summary: "bad: skipstone.gate has been off for an hour, so absent keys are no faster than on stock RocksDB."
      - eval_time: 50m
        alertname: SkipstoneManyFalsePositives
        exp_alerts:
          - exp_labels: { severity: warning, database: bad, column_family: users }
            exp_annotations:
              summary: "bad: the filters of users have a false-positive rate above 2%. Run skipstone advise."
