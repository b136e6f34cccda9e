apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mlflow-to-object-store, namespace: cxrflow}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  policyTypes: [Egress]
  egress:
    - ports: [port: 443]
    - ports: [port: 80]
      to: [ipBlock: {cidr: 169.254.170.23/32}] # The Pod Identity agent.
