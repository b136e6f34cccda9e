# eksctl create podidentityassociation --config-file infra/eks/s3-access.yaml
# It needs the add-on eks-pod-identity-agent. Neither MLflow nor the endpoint can read the X-rays.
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
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: ["arn:aws:s3:::BUCKET/answers/*"]
          # Where Kubeflow keeps its artifacts in S3, each step's pod moves them under this role. Put in the
          # defaultPipelineRoot of the ConfigMap kfp-launcher, and the place of Argo's logs if it archives them.
          # With Kubeflow's own store (minio://), delete these two.
          - {Effect: Allow, Action: ["s3:ListBucket"], Resource: ["arn:aws:s3:::KUBEFLOW_STORE"]}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload"]
            Resource: ["arn:aws:s3:::KUBEFLOW_STORE/v2/artifacts/*"]
    - namespace: cxrflow
      serviceAccountName: mlflow
      permissionPolicy:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: ["s3:ListBucket"], Resource: ["arn:aws:s3:::BUCKET"]}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: ["arn:aws:s3:::BUCKET/mlflow/*"]
    - namespace: cxrflow
      serviceAccountName: endpoint
      permissionPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["s3:ListBucket"]
            Resource: ["arn:aws:s3:::BUCKET"]
            Condition:
              StringLike: {"s3:prefix": ["answers/*"]}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: ["arn:aws:s3:::BUCKET/answers/*"]
