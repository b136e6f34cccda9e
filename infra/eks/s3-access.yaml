# eksctl create podidentityassociation --config-file infra/eks/s3-access.yaml
# It needs the add-on eks-pod-identity-agent. MLflow cannot read the X-rays, and the endpoint gets no access at all.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: CLUSTER, region: us-east-1}

iam:
  podIdentityAssociations:
    - namespace: kubeflow # As for cxrflow-pipeline in the overlay.
      serviceAccountName: cxrflow-pipeline
      permissionPolicy:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: ["s3:ListBucket"], Resource: ["arn:aws:s3:::BUCKET"]}
          - {Effect: Allow, Action: ["s3:GetObject"], Resource: ["arn:aws:s3:::BUCKET/data/*"]}
          - {Effect: Allow, Action: ["s3:PutObject"], Resource: ["arn:aws:s3:::BUCKET/data/splits/*"]}
          - Effect: Allow
            Action: ["s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: ["arn:aws:s3:::BUCKET/data/cache/*", "arn:aws:s3:::BUCKET/data/runs/*"]
    - namespace: cxrflow
      serviceAccountName: mlflow
      permissionPolicy:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: ["s3:ListBucket"], Resource: ["arn:aws:s3:::BUCKET"]}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: ["arn:aws:s3:::BUCKET/mlflow/*"]
