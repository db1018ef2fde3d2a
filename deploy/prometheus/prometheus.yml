rule_files: [alerts.yml]

scrape_configs:
  - job_name: ipvet
    scheme: https
    # From: ipvet token create prometheus --role viewer
    authorization: { credentials_file: /etc/prometheus/ipvet.token }
    # List each replica, not the load balancer.
    static_configs:
      - targets: [ipvet.example.org]
