apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mlflow-to-object-store, namespace: cxrflow}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  policyTypes: [Egress]
  egress:
    - ports: [port: 443] # The port of AWS_ENDPOINT_URL. For a store inside the cluster, the port of its pods.
