# List every node of a cluster by its own address. The alerts and the dashboard need this job's name.
scrape_configs:
  - job_name: wardn
    scrape_interval: 15s
    scheme: https
    metrics_path: /api/v1/metrics
    authorization:
      credentials_file: wardn.token # An operator's token, from POST /api/v1/me/tokens.
    static_configs:
      - targets: [wardn.example]

rule_files: [alerts.yml]
