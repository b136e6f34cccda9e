# What the pipeline's pods need, in the namespace where Kubeflow runs them.
# That is the namespace which the overlay gives to the ConfigMap cxrflow-pipeline.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [account.yaml, network.yaml]
replacements:
  - source: {kind: ConfigMap, name: cxrflow-pipeline, fieldPath: metadata.namespace}
    targets:
      - select: {name: cxrflow-pipeline}
        reject: [kind: ConfigMap]
        fieldPaths: [metadata.namespace]
        options: {create: true}
      - select: {name: use-cxrflow-pipeline}
        fieldPaths: [metadata.namespace]
        options: {create: true}
      - select: {kind: RoleBinding, name: cxrflow-pipeline}
        fieldPaths: [subjects.0.namespace]
        options: {create: true}
      - select: {kind: NetworkPolicy, name: mlflow-from-pipeline}
        fieldPaths: [spec.ingress.0.from.0.namespaceSelector.matchExpressions.0.values.0]
