apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-object-store, namespace: cxrflow}
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [mlflow, endpoint]}]
  policyTypes: [Egress]
  egress:
    - ports: [port: 443]
    - ports: [port: 80]
      to: [ipBlock: {cidr: 169.254.170.23/32}] # The Pod Identity agent.
