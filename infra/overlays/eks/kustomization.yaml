# EKS, with S3 through Pod Identity (../../eks/s3-access.yaml). Change the images, the bucket, the region and the model.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, object-store.yaml, storage.yaml]
components: [../../runs]

images:
  - {name: cxrflow-mlflow, newName: registry.example/cxrflow-mlflow, newTag: 0.1.0}
  - {name: cxrflow-serving, newName: registry.example/cxrflow-serving, newTag: 0.1.0}

configMapGenerator:
  - name: cxrflow-pipeline
    namespace: kubeflow # Where runs take place. On a multi-user Kubeflow, your profile.
    options: {disableNameSuffixHash: true}
    literals:
      - CXRFLOW_DATA_REMOTE=s3://BUCKET/data
      - CXRFLOW_ANSWERS_REMOTE=s3://BUCKET/answers
      - AWS_DEFAULT_REGION=us-east-1
      - MLFLOW_TRACKING_URI=http://mlflow.cxrflow.svc:5000
  - name: cxrflow-mlflow
    namespace: cxrflow
    literals:
      - MLFLOW_ARTIFACTS_DESTINATION=s3://BUCKET/mlflow
      - AWS_DEFAULT_REGION=us-east-1
      - MLFLOW_SERVER_ALLOWED_HOSTS=mlflow:5000,mlflow.cxrflow.svc:5000,localhost:*,127.0.0.1:*
  - name: cxrflow-endpoint
    namespace: cxrflow
    literals:
      - CXRFLOW_MODEL=covid
      - CXRFLOW_ANSWERS_REMOTE=s3://BUCKET/answers
      - AWS_DEFAULT_REGION=us-east-1

patches:
  - target: {kind: StatefulSet, name: postgres}
    patch: '[{"op": "add", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "cxrflow"}]'
