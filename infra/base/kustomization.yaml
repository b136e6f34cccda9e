# MLflow, its database and the endpoint. Apply one of ../overlays, which add the settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cxrflow
resources: [namespace.yaml, postgres.yaml, mlflow.yaml, endpoint.yaml, network.yaml]
