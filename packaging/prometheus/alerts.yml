# Alert rules for larder. They expect the scrape jobs "larderd" and "larder-resolver"; see docs/monitoring.md.
groups:
  - name: larder
    rules:
      - alert: LarderdDown
        expr: up{job="larderd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "larderd on {{ $labels.instance }} is down: hits go on, but nothing new is cached."

      - alert: LarderDroppingInserts
        expr: rate(larder_dropped_inserts_total[5m]) > 0.01 * rate(larder_inserts_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "larderd on {{ $labels.instance }} is behind, and over 1% of answers are dropped. Give it more CPU."

      - alert: LarderEvictingWithFewHits
        expr: >
          rate(larder_evictions_total[10m]) > 0.5 * rate(larder_inserts_total[10m])
          and rate(larder_misses_total[10m]) > rate(larder_hits_total[10m])
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cache on {{ $labels.instance }} is too small or flooded. See `larder top`."

      - alert: LarderClientsNearLimit
        expr: larder_clients > 0.9 * larder_max_clients
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Soon no more clients can store answers on {{ $labels.instance }}. Raise --max-clients."

      - alert: LarderSnapshotsFailing
        expr: >
          increase(larder_snapshot_failures_total[30m]) > 0
          and changes(larder_snapshot_last_success_timestamp_seconds[30m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "larderd on {{ $labels.instance }} cannot write its snapshot. Its log says why."

      - alert: LarderResolverDown
        expr: up{job="larder-resolver"} == 0 or larder_resolver_workers == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "larder-resolver on {{ $labels.instance }} is not answering."

      - alert: LarderUpstreamDown
        expr: larder_resolver_upstream_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "larder-resolver on {{ $labels.instance }} cannot reach {{ $labels.upstream }}."

      - alert: LarderManyFailures
        expr: >
          sum without (rcode) (rate(larder_resolver_responses_total{rcode="SERVFAIL"}[5m])) > 1
          > 0.05 * sum without (rcode) (rate(larder_resolver_responses_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of replies on {{ $labels.instance }} are SERVFAIL. `larder top` shows the zones."

      - alert: LarderResolverOverloaded
        expr: rate(larder_resolver_overloads_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "larder-resolver on {{ $labels.instance }} fails misses, as too many wait. See `larder top`."

      - alert: LarderFileUnusable
        expr: larder_resolver_unusable_files > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "larder-resolver on {{ $labels.instance }} cannot use a {{ $labels.kind }} file. Its log says why."

      - alert: LarderValkeyDown
        expr: larder_resolver_valkey_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "larder-resolver on {{ $labels.instance }} is doing without Valkey, and may be missing purges."

      - alert: LarderPurgesPending
        expr: larder_resolver_fleet_pending_purges > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} still serves answers that were purged from the fleet."
