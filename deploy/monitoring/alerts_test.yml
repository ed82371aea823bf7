# promtool test rules alerts_test.yml
# Node a is well throughout. Node b is well for ten minutes, and then has every fault.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="wardn",instance="a"}', values: 1x30}
      - {series: 'up{job="wardn",instance="b"}', values: 1x10 0x19}
      - {series: 'wardn_http_requests_total{instance="a",status="200"}', values: 0+100x30}
      - {series: 'wardn_http_requests_total{instance="a",status="404"}', values: 0+50x30}
      - {series: 'wardn_http_requests_total{instance="b",status="503"}', values: 0+1x10 30+20x19}
      - {series: 'wardn_cabinets_online{instance="a"}', values: 50x30}
      - {series: 'wardn_cabinets_online{instance="b"}', values: 50 40x9 20x19}
      - {series: 'wardn_event_lag_seconds_bucket{instance="a",le="1.024"}', values: 0+10x30}
      - {series: 'wardn_event_lag_seconds_bucket{instance="a",le="4.096"}', values: 0+10x30}
      - {series: 'wardn_event_lag_seconds_bucket{instance="a",le="+Inf"}', values: 0+10x30}
      - {series: 'wardn_event_lag_seconds_bucket{instance="b",le="1.024"}', values: 0+10x10 100x19}
      - {series: 'wardn_event_lag_seconds_bucket{instance="b",le="4.096"}', values: 0+10x30}
      - {series: 'wardn_event_lag_seconds_bucket{instance="b",le="+Inf"}', values: 0+10x30}
      - {series: 'wardn_mailbox_event_bytes{instance="a"}', values: 0x30}
      - {series: 'wardn_event_batch_size_count{instance="a"}', values: 7x30}
      - {series: 'wardn_mailbox_event_bytes{instance="b"}', values: 900x30}
      - {series: 'wardn_event_batch_size_count{instance="b"}', values: 0+10x10 100x19}
      - {series: 'wardn_refused_total{instance="a",what="subscriber"}', values: 0+5x30}
      - {series: 'wardn_refused_total{instance="b",what="change"}', values: 0x10 5+5x19}
      - {series: 'wardn_actor_crashes_total{instance="a",actor="tenant"}', values: 0x30}
      - {series: 'wardn_actor_crashes_total{instance="b",actor="tenant"}', values: 0x20 1x9}
      - {series: 'wardn_cluster_nodes{instance="a"}', values: 2x10 1x19}
      - {series: 'wardn_cluster_nodes{instance="b"}', values: 2x10 0x19}
      - {series: 'process_open_fds{job="wardn",instance="b"}', values: 100x10 900x19}
      - {series: 'process_max_fds{job="wardn",instance="b"}', values: 1024x30}
    promql_expr_test:
      - {eval_time: 10m, expr: ALERTS, exp_samples: []}
      - eval_time: 30m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="WardnDown",instance="b"}', value: 1}
          - {labels: '{alertname="WardnFailingRequests"}', value: 1}
          - {labels: '{alertname="WardnCabinetsGone"}', value: 1}
          - {labels: '{alertname="WardnEventsLate",instance="b"}', value: 1}
          - {labels: '{alertname="WardnEventsStuck",instance="b"}', value: 1}
          - {labels: '{alertname="WardnOverloaded",instance="b"}', value: 1}
          - {labels: '{alertname="WardnActorCrashed",instance="b"}', value: 1}
          - {labels: '{alertname="WardnOutOfCluster",instance="b"}', value: 1}
          - {labels: '{alertname="WardnShortOfFiles",instance="b"}', value: 1}

  - name: a job that is not scraped at all
    promql_expr_test:
      - eval_time: 5m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="WardnDown"}', value: 1}]
