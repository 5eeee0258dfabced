# Alerts on `ge-prof metrics`. Add this file to Prometheus's rule_files, and suit the numbers to
# your service.
#
# increase() cannot see what a counter already held at its first scrape, such as a load that failed
# at start-up. So the rules that must not miss one event also fire for a new counter above 0.
# If a folder outlives its pod, give the target a lasting `instance` label, or each new pod would fire
# them for old events.
groups:
  - name: ge_prof
    rules:
      - alert: GeProfRequestsFail
        expr: |
          rate(ge_prof_request_failures_total[5m])
            / (rate(ge_prof_request_failures_total[5m]) + rate(ge_prof_request_duration_seconds_count[5m]))
            > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.route }} fails on {{ $labels.instance }}"
          description: "`ge-prof slow DIR --since 15m` lists the failures by kind."

      - alert: GeProfExecutionsFail
        expr: |
          rate(ge_prof_execution_failures_total[5m])
            / (rate(ge_prof_execution_failures_total[5m]) + rate(ge_prof_execution_duration_seconds_count[5m]))
            > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.model }}'s runs fail on {{ $labels.instance }}"
          description: "`ge-prof slow DIR --since 15m` lists the failures by kind."

      - alert: GeProfCannotWrite
        expr: ge_prof_oldest_write_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A worker has stopped writing on {{ $labels.instance }}"
          description: "Its disk may be full, or the process stopped."

      - alert: GeProfWorkHangs
        # A streamed response is in flight until its end. Raise the limit if yours last longer.
        expr: |
          ge_prof_oldest_in_flight_seconds{kind!="load"} > 120
            or ge_prof_oldest_in_flight_seconds{kind="load"} > 900
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "One {{ $labels.kind }} has lasted {{ $value | humanizeDuration }} on {{ $labels.instance }}"
          description: "`ge-prof slow DIR` says where it is now."

      - alert: GeProfWorkerDied
        expr: |
          increase(ge_prof_worker_deaths_total[10m]) > 0
            or (ge_prof_worker_deaths_total > 0 unless last_over_time(ge_prof_worker_deaths_total[1d] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "A worker died on {{ $labels.instance }}"
          description: "`ge-prof slow DIR --since 15m` says what it was doing."

      - alert: GeProfAclErrors
        expr: |
          increase(ge_prof_acl_errors_total[10m]) > 0
            or (ge_prof_acl_errors_total > 0 unless last_over_time(ge_prof_acl_errors_total[1d] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.call }} gave {{ $labels.code }} on {{ $labels.instance }}"
          description: "`ge-prof report DIR --since 15m` has the code's meaning and a remedy."

      - alert: GeProfLoadFailed
        expr: |
          increase(ge_prof_model_load_failures_total[10m]) > 0
            or (ge_prof_model_load_failures_total > 0 unless last_over_time(ge_prof_model_load_failures_total[1d] offset 10m))
            or (ge_prof_model_load_failures_total > 0 and ge_prof_workers > 0 and ge_prof_loaded_models + ge_prof_loading_models == 0)
        labels: {severity: critical}
        annotations:
          summary: "A model failed to load on {{ $labels.instance }}"
          description: "`ge-prof report DIR --since 15m` has CANN's own words for why."

      # A worker's least in half an hour. More workers, or a peak, are no growth.
      - record: ge_prof:memory_floor_bytes
        expr: min_over_time((ge_prof_resident_memory_bytes / (ge_prof_workers > 0))[30m:1m])
        labels: {memory: host}
      - record: ge_prof:memory_floor_bytes
        expr: min_over_time((ge_prof_device_allocated_bytes / ignoring (device) group_left () (ge_prof_workers > 0))[30m:1m])
        labels: {memory: device}

      - alert: GeProfMemoryGrows
        expr: |
          ge_prof:memory_floor_bytes > 1.02 * ge_prof:memory_floor_bytes offset 1h
            and ge_prof:memory_floor_bytes offset 1h > 1.02 * ge_prof:memory_floor_bytes offset 2h
            and ge_prof:memory_floor_bytes offset 2h > 1.02 * ge_prof:memory_floor_bytes offset 3h
          or ge_prof:memory_floor_bytes > 1.04 * ge_prof:memory_floor_bytes offset 6h
            and ge_prof:memory_floor_bytes offset 6h > 1.04 * ge_prof:memory_floor_bytes offset 12h
            and ge_prof:memory_floor_bytes offset 12h > 1.04 * ge_prof:memory_floor_bytes offset 18h
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.memory }} memory has grown for hours on {{ $labels.instance }}"
          description: "`ge-prof report DIR` names the worker, and any route that leaves device memory behind."
