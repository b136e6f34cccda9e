# Nothing may connect to a step. Where it may connect to depends on the Kubeflow installation, so that stays open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cxrflow-pipeline}
spec:
  podSelector:
    matchLabels: {cxrflow/role: step}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mlflow-from-pipeline, namespace: cxrflow}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  policyTypes: [Ingress]
  ingress:
    - ports: [port: 5000]
      from:
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [from-the-overlay]}]
          podSelector:
            matchLabels: {cxrflow/role: step}
