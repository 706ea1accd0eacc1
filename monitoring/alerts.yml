# Alert rules for Skipstone's metrics. Add this file to `rule_files` in Prometheus's configuration.
groups:
  - name: skipstone
    rules:
      - alert: SkipstoneAuditMismatch
        expr: skipstone_gate_mismatches_total > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.database }}: an audit found a key that Skipstone had called absent. Run skipstone verify --deep."

      - alert: SkipstoneWarning
        expr: skipstone_warnings > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}: Skipstone has a warning. Its text is in RocksDB's LOG."

      - alert: SkipstoneUnusableFilters
        expr: sum without (level) (skipstone_unusable_tables) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}: tables of {{ $labels.column_family }} have a missing or damaged filter. Run skipstone inspect."

      - alert: SkipstoneGateOff
        expr: skipstone_gate_enabled == 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}: skipstone.gate has been off for an hour, so absent keys are no faster than on stock RocksDB."

      # RocksDB's usual Bloom filter passes 1% of absent keys.
      - alert: SkipstoneManyFalsePositives
        expr: >
          rate(skipstone_false_positives_total[10m])
          > 0.02 * (rate(skipstone_false_positives_total[10m]) + rate(skipstone_reads_skipped_total[10m]))
          and rate(skipstone_false_positives_total[10m]) > 10
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}: the filters of {{ $labels.column_family }} have a false-positive rate above 2%. Run skipstone advise."
