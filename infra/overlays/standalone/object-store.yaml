apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-object-store
  namespace: cxrflow
  annotations: {store: "HOST:443"}
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [mlflow, endpoint]}]
  policyTypes: [Egress]
  egress:
    - ports: [port: 443] # kustomization.yaml puts the port of AWS_ENDPOINT_URL here.
    - ports: [port: 80] # For an http:// URL that names no port. A cloud's metadata service stays closed.
      to: [ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}]
    - to: # A store inside the cluster, whose pods may listen on another port than its Service.
        - namespaceSelector:
            matchLabels: {cxrflow/object-store: "true"}
