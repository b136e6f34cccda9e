# Kubeflow's own accounts for runs may create pods and read every Secret. This one has what Argo's executor and
# KFP's driver and launcher use.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cxrflow-pipeline}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cxrflow-pipeline}
rules:
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
  - {apiGroups: [argoproj.io], resources: [workflowtasksets], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [workflowtasksets/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kfp-launcher], verbs: [get]}
  # The keys to Kubeflow's artifacts. If the ConfigMap kfp-launcher names another Secret under `providers`, add it.
  - {apiGroups: [""], resources: [secrets], resourceNames: [mlpipeline-minio-artifact], verbs: [get]}
  # A multi-user Kubeflow checks these when a pod calls its API.
  - {apiGroups: [pipelines.kubeflow.org], resources: [runs, artifacts], verbs: [get, list, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cxrflow-pipeline}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cxrflow-pipeline}
subjects: [{kind: ServiceAccount, name: cxrflow-pipeline}]
---
# A multi-user Kubeflow starts a run under this account only for those who may `use` it. A scheduled run is started
# by the schedule controller. Bind this Role to whoever submits or schedules, too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: use-cxrflow-pipeline}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [cxrflow-pipeline], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: use-cxrflow-pipeline}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: use-cxrflow-pipeline}
subjects: [{kind: ServiceAccount, name: ml-pipeline-scheduledworkflow, namespace: kubeflow}]
