# EKS has no default class. This one needs the add-on aws-ebs-csi-driver.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: cxrflow}
provisioner: ebs.csi.aws.com
parameters: {type: gp3, encrypted: "true"}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
