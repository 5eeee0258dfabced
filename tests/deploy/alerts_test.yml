# For `promtool test rules`. In each test, instance "bad" has the fault and "good" only looks like it.
rule_files: [../../examples/deploy/alerts.yml]
tests:
  - name: failures
    interval: 1m
    input_series:
      - {series: 'ge_prof_request_failures_total{instance="bad", route="/a"}', values: 0+10x20}
      - {series: 'ge_prof_request_duration_seconds_count{instance="bad", route="/a"}', values: 0+0x20}
      - {series: 'ge_prof_request_failures_total{instance="good", route="/a"}', values: 500+1x20}
      - {series: 'ge_prof_request_duration_seconds_count{instance="good", route="/a"}', values: 0+100x20}
      - {series: 'ge_prof_request_failures_total{instance="good", route="/idle"}', values: 9+0x20}
      - {series: 'ge_prof_request_duration_seconds_count{instance="good", route="/idle"}', values: 0+0x20}
      - {series: 'ge_prof_execution_failures_total{model="bad"}', values: 0+10x20}
      - {series: 'ge_prof_execution_duration_seconds_count{model="bad"}', values: 0+10x20}
      - {series: 'ge_prof_execution_failures_total{model="good"}', values: 0+1x20}
      - {series: 'ge_prof_execution_duration_seconds_count{model="good"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="GeProfExecutionsFail", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{model="bad"}', value: 1}]
    alert_rule_test:
      - eval_time: 15m
        alertname: GeProfRequestsFail
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, route: /a}
            exp_annotations:
              summary: 100% of /a fails on bad
              description: "`ge-prof slow DIR --since 15m` lists the failures by kind."

  - name: hangs
    interval: 1m
    input_series:
      - {series: 'ge_prof_oldest_in_flight_seconds{instance="bad", kind="request"}', values: 0+60x20}
      - {series: 'ge_prof_oldest_in_flight_seconds{instance="good", kind="request"}', values: 30+0x20}
      - {series: 'ge_prof_oldest_in_flight_seconds{instance="loading", kind="load"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="GeProfWorkHangs", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
      - expr: count(ALERTS{alertname="GeProfWorkHangs", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{}', value: 2}]

  - name: one event fires, also in a counter's first scrape; an old one does not, even after a gap
    interval: 1m
    input_series:
      - {series: 'ge_prof_worker_deaths_total{instance="bad"}', values: 0+0x34 1+0x30}
      - {series: 'ge_prof_worker_deaths_total{instance="new"}', values: _x35 1+0x30}
      - {series: 'ge_prof_worker_deaths_total{instance="good"}', values: 3+0x15 stale _x20 3+0x30}
      - {series: 'ge_prof_acl_errors_total{instance="bad"}', values: 4+0x34 5+0x30}
      - {series: 'ge_prof_acl_errors_total{instance="new"}', values: _x35 1+0x30}
      - {series: 'ge_prof_acl_errors_total{instance="good"}', values: 3+0x15 stale _x20 3+0x30}
      - {series: 'ge_prof_model_load_failures_total{instance="bad"}', values: 0+0x34 1+0x30}
      - {series: 'ge_prof_model_load_failures_total{instance="new"}', values: _x35 1+0x30}
      - {series: 'ge_prof_model_load_failures_total{instance="good"}', values: _x35 0+0x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="GeProfWorkerDied", instance="bad"}', value: 1}
          - {labels: '{alertname="GeProfWorkerDied", instance="new"}', value: 1}
          - {labels: '{alertname="GeProfAclErrors", instance="bad"}', value: 1}
          - {labels: '{alertname="GeProfAclErrors", instance="new"}', value: 1}
          - {labels: '{alertname="GeProfLoadFailed", instance="bad"}', value: 1}
          - {labels: '{alertname="GeProfLoadFailed", instance="new"}', value: 1}
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: memory that grows; but not by a warm-up, or by more workers
    interval: 1m
    input_series:
      - {series: 'ge_prof_workers{instance="bad"}', values: 2+0x300}
      - {series: 'ge_prof_resident_memory_bytes{instance="bad"}', values: 1000+1x300}
      - {series: 'ge_prof_device_allocated_bytes{instance="bad", device="0"}', values: 1000+5x300}
      - {series: 'ge_prof_device_allocated_bytes{instance="bad", device="1"}', values: 1000+0x300}
      - {series: 'ge_prof_workers{instance="warm"}', values: 2+0x300}
      - {series: 'ge_prof_resident_memory_bytes{instance="warm"}', values: 1000+10x100 2000+0x200}
      - {series: 'ge_prof_workers{instance="scaled"}', values: 1+1x300}
      - {series: 'ge_prof_resident_memory_bytes{instance="scaled"}', values: 1000+1000x300}
    promql_expr_test:
      - expr: count by (alertname, instance, memory, device) (ALERTS{alertstate="firing"})
        eval_time: 280m
        exp_samples:
          - {labels: '{alertname="GeProfMemoryGrows", instance="bad", memory="host"}', value: 1}
          - {labels: '{alertname="GeProfMemoryGrows", instance="bad", memory="device", device="0"}', value: 1}

  - name: a slow leak, a full disk, and a load that fails again in a new folder
    interval: 5m
    input_series:
      - {series: 'ge_prof_workers{instance="bad"}', values: 1+0x240}
      - {series: 'ge_prof_resident_memory_bytes{instance="bad"}', values: 8000+8x240}
      - {series: 'ge_prof_oldest_write_seconds{instance="bad"}', values: 0+300x240}
      - {series: 'ge_prof_oldest_write_seconds{instance="good"}', values: 0+0x240}
      - {series: 'ge_prof_model_load_failures_total{instance="bad"}', values: 1+0x240}
      - {series: 'ge_prof_loaded_models{instance="bad"}', values: 0+0x240}
      - {series: 'ge_prof_loading_models{instance="bad"}', values: 0+0x240}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 19h
        exp_samples:
          - {labels: '{alertname="GeProfMemoryGrows", instance="bad"}', value: 1}
          - {labels: '{alertname="GeProfCannotWrite", instance="bad"}', value: 1}
          - {labels: '{alertname="GeProfLoadFailed", instance="bad"}', value: 1}
