# Every replica reports the shared state, so gauges are aggregated with max, and per-replica counters with sum.
groups:
  - name: ipvet
    rules:
      - alert: IpvetDown
        expr: up{job="ipvet"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not respond, or rejects the token." }

      - alert: IpvetDatabaseDown
        expr: ipvet_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot reach its database." }

      - alert: IpvetNoLeader
        expr: max by (job) (ipvet_leader) == 0 and max by (job) (ipvet_database_up) == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No server is the leader, so no address is attached or released." }

      - alert: IpvetOnHold
        expr: max by (job, reason) (ipvet_hold) == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The queue is on hold: {{ $labels.reason }}. Run `ipvet hold`." }

      - alert: IpvetQueueStalled
        expr: |
          max by (job) (ipvet_queue_addresses{run_state="running"}) > 0
          and sum by (job) (increase(ipvet_results_total[10m])) == 0
          unless max by (job) (ipvet_hold) == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Addresses are queued and none gets a result. Run `ipvet doctor`." }

      - alert: IpvetSlotBlocked
        expr: max by (job, reason) (ipvet_slots_blocked) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Slots are blocked: {{ $labels.reason }}. Run `ipvet fleet`." }

      - alert: IpvetValidatorUnreachable
        expr: max by (job) (ipvet_validators{state="unreachable"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Unreachable validators: {{ $value }}." }

      - alert: IpvetSiteUnreachable
        expr: max by (job) (ipvet_sites{state="unreachable"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A site is unreachable, so its inbound checks are unknown." }

      # A stale write (412) is normal: the floating IP is read again.
      - alert: IpvetCloudCallsFailing
        expr: |
          sum by (job) (rate(ipvet_cloud_calls_total{outcome=~"unavailable|timeout|refused"}[10m]))
          / sum by (job) (rate(ipvet_cloud_calls_total[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $value | humanizePercentage }} of the calls to the cloud fail." }

      - alert: IpvetHealingNeedsPerson
        expr: max by (job, kind) (ipvet_healing_open{kind=~"escalation|fault"}) > 0
        labels: { severity: critical }
        annotations: { summary: "Self-healing has an open {{ $labels.kind }}. Run `ipvet healing`." }
