# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a server that is down, but not one that restarts
    interval: 1m
    input_series:
      - { series: 'up{job="ipvet", instance="a"}', values: 1 0 1 0x5 }
    alert_rule_test:
      - { eval_time: 2m, alertname: IpvetDown, exp_alerts: [] }
      - eval_time: 6m
        alertname: IpvetDown
        exp_alerts:
          - exp_labels: { job: ipvet, instance: a, severity: critical }
            exp_annotations: { summary: "a does not respond, or rejects the token." }

  - name: a database that is down is not also a missing leader
    interval: 1m
    input_series:
      - { series: 'ipvet_database_up{job="ipvet", instance="a"}', values: 0x5 1x5 }
      - { series: 'ipvet_leader{job="ipvet", instance="a"}', values: 0x11 }
    alert_rule_test:
      - eval_time: 4m
        alertname: IpvetDatabaseDown
        exp_alerts:
          - exp_labels: { job: ipvet, instance: a, severity: critical }
            exp_annotations: { summary: "a cannot reach its database." }
      - { eval_time: 4m, alertname: IpvetNoLeader, exp_alerts: [] }
      - eval_time: 10m
        alertname: IpvetNoLeader
        exp_alerts:
          - exp_labels: { job: ipvet, severity: critical }
            exp_annotations: { summary: "No server is the leader, so no address is attached or released." }

  - name: a follower replica does not fire IpvetNoLeader
    interval: 1m
    input_series:
      - { series: 'ipvet_database_up{job="ipvet", instance="a"}', values: 1x5 }
      - { series: 'ipvet_leader{job="ipvet", instance="a"}', values: 0x5 }
      - { series: 'ipvet_leader{job="ipvet", instance="b"}', values: 1x5 }
    alert_rule_test:
      - { eval_time: 5m, alertname: IpvetNoLeader, exp_alerts: [] }

  - name: a hold fires once for two replicas, and a stall only after it
    interval: 1m
    input_series:
      - { series: 'ipvet_hold{job="ipvet", instance="a", reason="echo_down"}', values: 1x20 0x20 }
      - { series: 'ipvet_hold{job="ipvet", instance="b", reason="echo_down"}', values: 1x20 0x20 }
      - { series: 'ipvet_queue_addresses{job="ipvet", instance="a", run_state="running"}', values: 50x40 }
      - { series: 'ipvet_results_total{job="ipvet", instance="a", result="pass"}', values: 7x40 }
    alert_rule_test:
      - eval_time: 20m
        alertname: IpvetOnHold
        exp_alerts:
          - exp_labels: { job: ipvet, reason: echo_down, severity: warning }
            exp_annotations: { summary: "The queue is on hold: echo_down. Run `ipvet hold`." }
      - { eval_time: 20m, alertname: IpvetQueueStalled, exp_alerts: [] }
      - eval_time: 35m
        alertname: IpvetQueueStalled
        exp_alerts:
          - exp_labels: { job: ipvet, severity: warning }
            exp_annotations: { summary: "Addresses are queued and none gets a result. Run `ipvet doctor`." }

  - name: a queue that another replica processes is not stalled
    interval: 1m
    input_series:
      - { series: 'ipvet_queue_addresses{job="ipvet", instance="a", run_state="running"}', values: 50x30 }
      - { series: 'ipvet_results_total{job="ipvet", instance="a", result="pass"}', values: 0x30 }
      - { series: 'ipvet_results_total{job="ipvet", instance="b", result="pass"}', values: 0+1x30 }
    alert_rule_test:
      - { eval_time: 30m, alertname: IpvetQueueStalled, exp_alerts: [] }

  - name: the fleet and self-healing
    interval: 1m
    input_series:
      - { series: 'ipvet_slots_blocked{job="ipvet", instance="a", reason="release_failing"}', values: 1x10 }
      - { series: 'ipvet_validators{job="ipvet", instance="a", state="unreachable"}', values: 2x10 }
      - { series: 'ipvet_sites{job="ipvet", instance="a", state="unreachable"}', values: 1x10 }
      - { series: 'ipvet_healing_open{job="ipvet", instance="a", kind="escalation"}', values: 1x10 }
      - { series: 'ipvet_healing_open{job="ipvet", instance="a", kind="recovery"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: IpvetSlotBlocked
        exp_alerts:
          - exp_labels: { job: ipvet, reason: release_failing, severity: warning }
            exp_annotations: { summary: "Slots are blocked: release_failing. Run `ipvet fleet`." }
      - eval_time: 10m
        alertname: IpvetValidatorUnreachable
        exp_alerts:
          - exp_labels: { job: ipvet, severity: warning }
            exp_annotations: { summary: "Unreachable validators: 2." }
      - eval_time: 10m
        alertname: IpvetSiteUnreachable
        exp_alerts:
          - exp_labels: { job: ipvet, severity: warning }
            exp_annotations: { summary: "A site is unreachable, so its inbound checks are unknown." }
      - eval_time: 1m
        alertname: IpvetHealingNeedsPerson
        exp_alerts:
          - exp_labels: { job: ipvet, kind: escalation, severity: critical }
            exp_annotations: { summary: "Self-healing has an open escalation. Run `ipvet healing`." }

  - name: timeouts count as failed calls, and stale writes do not
    interval: 1m
    input_series:
      - { series: 'ipvet_cloud_calls_total{job="ipvet", instance="a", outcome="ok"}', values: 0+50x20 }
      - { series: 'ipvet_cloud_calls_total{job="ipvet", instance="a", outcome="stale"}', values: 0+25x20 }
      - { series: 'ipvet_cloud_calls_total{job="ipvet", instance="a", outcome="timeout"}', values: 0+25x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: IpvetCloudCallsFailing
        exp_alerts:
          - exp_labels: { job: ipvet, severity: warning }
            exp_annotations: { summary: "25% of the calls to the cloud fail." }
