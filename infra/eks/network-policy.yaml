# eksctl update addon --config-file infra/eks/network-policy.yaml   (`create addon` if vpc-cni is not an add-on yet)
# Without this, EKS accepts network policies and enforces none. With it, every one in the cluster takes effect.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: CLUSTER, region: us-east-1}

addons:
  - name: vpc-cni # 1.14 or newer.
    resolveConflicts: preserve
    # These replace the add-on's values, so add any that it has:
    #   aws eks describe-addon --cluster-name CLUSTER --addon-name vpc-cni --query addon.configurationValues
    configurationValues: |
      enableNetworkPolicy: "true"
