# For promtool. In each case the instance "bad" must alert, and "good", which comes close, must not.
rule_files: [../../../packaging/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="larderd", instance="bad"}', values: 1 0x60}
      - {series: 'up{job="larderd", instance="good"}', values: 1x58 0 0}
      - {series: 'up{job="other", instance="good"}', values: 0x60}

      - {series: 'larder_inserts_total{instance="bad"}', values: 0+1000x60}
      - {series: 'larder_inserts_total{instance="good"}', values: 0+1000x60}
      - {series: 'larder_dropped_inserts_total{instance="bad"}', values: 0+11x60}
      - {series: 'larder_dropped_inserts_total{instance="good"}', values: 0+9x60}

      - {series: 'larder_evictions_total{instance="bad"}', values: 0+900x60}
      - {series: 'larder_evictions_total{instance="good"}', values: 0+900x60}
      - {series: 'larder_misses_total{instance="bad"}', values: 0+1000x60}
      - {series: 'larder_misses_total{instance="good"}', values: 0+1000x60}
      - {series: 'larder_hits_total{instance="bad"}', values: 0+900x60}
      - {series: 'larder_hits_total{instance="good"}', values: 0+1100x60}

      - {series: 'larder_max_clients{instance="bad"}', values: 100x60}
      - {series: 'larder_max_clients{instance="good"}', values: 100x60}
      - {series: 'larder_clients{instance="bad"}', values: 91x60}
      - {series: 'larder_clients{instance="good"}', values: 90x60}

      - {series: 'larder_snapshot_failures_total{instance="bad"}', values: 0+1x60}
      - {series: 'larder_snapshot_failures_total{instance="good"}', values: 0x40 1x19}
      - {series: 'larder_snapshot_last_success_timestamp_seconds{instance="bad"}', values: 0x60}
      - {series: 'larder_snapshot_last_success_timestamp_seconds{instance="good"}', values: 0+60x60}

      - {series: 'up{job="larder-resolver", instance="bad"}', values: 1 0x60}
      - {series: 'up{job="larder-resolver", instance="good"}', values: 1x60}
      - {series: 'larder_resolver_workers{instance="also-bad"}', values: 0x60}
      - {series: 'larder_resolver_workers{instance="good"}', values: 1x60}

      - {series: 'larder_resolver_upstream_up{instance="bad", upstream="192.0.2.53:53"}', values: 1 0x60}
      - {series: 'larder_resolver_upstream_up{instance="good", upstream="192.0.2.53:53"}', values: 1x57 0x2}

      - {series: 'larder_resolver_responses_total{instance="bad", rcode="SERVFAIL"}', values: 0+510x60}
      - {series: 'larder_resolver_responses_total{instance="bad", rcode="NOERROR"}', values: 0+9490x60}
      - {series: 'larder_resolver_responses_total{instance="good", rcode="SERVFAIL"}', values: 0+490x60}
      - {series: 'larder_resolver_responses_total{instance="good", rcode="NOERROR"}', values: 0+9510x60}
      - {series: 'larder_resolver_responses_total{instance="good-and-quiet", rcode="SERVFAIL"}', values: 0+50x60}

      - {series: 'larder_resolver_overloads_total{instance="bad"}', values: 0+1x60}
      - {series: 'larder_resolver_overloads_total{instance="good"}', values: 0x55 9000x4}

      - {series: 'larder_resolver_unusable_files{instance="bad", kind="list"}', values: 0 1x60}
      - {series: 'larder_resolver_unusable_files{instance="good", kind="resolv_conf"}', values: 0x57 1x2}

      - {series: 'larder_resolver_valkey_up{instance="bad"}', values: 1 0x60}
      - {series: 'larder_resolver_valkey_up{instance="good"}', values: 1x57 0x2}
      - {series: 'larder_resolver_fleet_pending_purges{instance="bad"}', values: 0 1x60}
      - {series: 'larder_resolver_fleet_pending_purges{instance="good"}', values: 0x59 1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="LarderdDown", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderDroppingInserts", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderEvictingWithFewHits", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderClientsNearLimit", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderSnapshotsFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderResolverDown", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderResolverDown", instance="also-bad"}', value: 1}
          - {labels: '{alertname="LarderUpstreamDown", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderManyFailures", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderResolverOverloaded", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderFileUnusable", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderValkeyDown", instance="bad"}', value: 1}
          - {labels: '{alertname="LarderPurgesPending", instance="bad"}', value: 1}
    alert_rule_test:
      - alertname: LarderUpstreamDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, upstream: "192.0.2.53:53"}
            exp_annotations: {summary: "larder-resolver on bad cannot reach 192.0.2.53:53."}
