# eksctl create nodegroup --config-file infra/eks/gpu-pool.yaml
# eksctl adds NVIDIA's device plugin. Cluster Autoscaler must be running for the pool to leave zero.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: CLUSTER, region: us-east-1}

# For a cluster that eksctl did not make, fill this in. The ids are in:
#   aws eks describe-cluster --name CLUSTER --query cluster.resourcesVpcConfig
# vpc:
#   id: vpc-ID
#   securityGroup: sg-ID # The control plane's.
#   subnets:
#     private: # Two or more.
#       us-east-1a: {id: subnet-ID}
#       us-east-1b: {id: subnet-ID}

managedNodeGroups:
  - name: cxrflow-gpu
    amiFamily: AmazonLinux2023
    instanceType: g5.2xlarge # One A10G, 8 cores, 32 GiB.
    minSize: 0
    desiredCapacity: 0
    maxSize: 2
    privateNetworking: true
    volumeSize: 150 # The train image, and the prepared pixels.
    volumeEncrypted: true
    disablePodIMDS: true
    labels:
      cxrflow/pool: gpu
      k8s.amazonaws.com/accelerator: nvidia-a10g # The autoscaler then waits for a new node's GPU to appear.
    taints:
      - {key: nvidia.com/gpu, value: "true", effect: NoSchedule}
    # With no node to look at, the autoscaler learns what one would be like from these.
    propagateASGTags: true
    tags:
      k8s.io/cluster-autoscaler/node-template/label/cxrflow/pool: gpu
      k8s.io/cluster-autoscaler/node-template/taint/nvidia.com/gpu: "true:NoSchedule"
      k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/gpu: "1"
