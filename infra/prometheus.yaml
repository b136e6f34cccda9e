# To merge into your Prometheus's configuration. Its namespace needs the label cxrflow/endpoint-client=true.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: cxrflow
    authorization: {credentials_file: /etc/prometheus/cxrflow-api-key} # One of CXRFLOW_API_KEYS.
    kubernetes_sd_configs: # Each pod, because each counts for itself.
      - role: pod
        namespaces: {names: [cxrflow]}
        selectors: [{role: pod, label: app.kubernetes.io/name=endpoint}]
