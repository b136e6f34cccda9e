apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nothing-but-dns}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postgres}
  policyTypes: [Ingress]
  ingress:
    - ports: [port: 5432]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow}
---
# Each overlay adds the way from MLflow and the endpoint to its object store, and ../runs admits the pipeline's pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mlflow}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [port: 5000]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: endpoint}
        - namespaceSelector:
            matchLabels: {cxrflow/mlflow-client: "true"}
  egress:
    - ports: [port: 5432]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: postgres}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: endpoint}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: endpoint}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [port: 3000]
      from:
        - namespaceSelector:
            matchLabels: {cxrflow/endpoint-client: "true"}
  egress:
    - ports: [port: 5000]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow}
