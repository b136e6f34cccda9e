# To merge into your Prometheus's configuration. Its namespace needs the label cxrflow/endpoint-client=true.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: cxrflow
    authorization: {credentials_file: /etc/prometheus/cxrflow-api-key} # One of CXRFLOW_API_KEYS.
    dns_sd_configs:
      - {names: [endpoint-pods.cxrflow.svc.cluster.local], type: A, port: 3000}
