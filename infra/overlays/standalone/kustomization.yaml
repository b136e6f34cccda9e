# Any cluster, with an S3-compatible store whose keys are in the Secrets. Change the images, the store and the model.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, object-store.yaml]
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
      - AWS_ENDPOINT_URL=https://s3.example
      - AWS_DEFAULT_REGION=us-east-1
      - MLFLOW_TRACKING_URI=http://mlflow.cxrflow.svc:5000
  - name: cxrflow-mlflow
    namespace: cxrflow
    literals:
      - MLFLOW_ARTIFACTS_DESTINATION=s3://BUCKET/mlflow
      - AWS_ENDPOINT_URL=https://s3.example
      - AWS_DEFAULT_REGION=us-east-1
      - MLFLOW_SERVER_ALLOWED_HOSTS=mlflow:5000,mlflow.cxrflow.svc:5000,localhost:*,127.0.0.1:*
  - name: cxrflow-endpoint
    namespace: cxrflow
    literals:
      - CXRFLOW_MODEL=covid
      - CXRFLOW_ANSWERS_REMOTE=s3://BUCKET/answers
      - AWS_ENDPOINT_URL=https://s3.example
      - AWS_DEFAULT_REGION=us-east-1

# These open the port of MLflow's AWS_ENDPOINT_URL in object-store.yaml. The first writes HOST:443 or HOST:PORT:443.
replacements:
  - source:
      kind: ConfigMap
      name: cxrflow-mlflow
      fieldPath: data.AWS_ENDPOINT_URL
      options: {delimiter: /, index: 2}
    targets:
      - select: {name: to-object-store}
        fieldPaths: [metadata.annotations.store]
        options: {delimiter: ":", index: 0}
  - source:
      name: to-object-store
      fieldPath: metadata.annotations.store
      options: {delimiter: ":", index: 1}
    targets:
      - select: {name: to-object-store}
        fieldPaths: [spec.egress.0.ports.0.port]
