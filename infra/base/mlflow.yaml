apiVersion: v1
kind: ServiceAccount
metadata: {name: mlflow}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata: {name: mlflow}
spec:
  selector: {app.kubernetes.io/name: mlflow}
  ports: [{name: http, port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow}
spec:
  replicas: 1 # The endpoint keeps serving while it is down, and the pipeline's tasks try again.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mlflow}
    spec:
      serviceAccountName: mlflow
      enableServiceLinks: false # They would set MLFLOW_PORT to a URL.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: cxrflow-mlflow
          env:
            # The password is PGPASSWORD, from the Secret.
            - {name: MLFLOW_BACKEND_STORE_URI, value: "postgresql+psycopg2://mlflow@postgres/mlflow"}
          envFrom:
            - configMapRef: {name: cxrflow-mlflow}
            - secretRef: {name: cxrflow-mlflow}
          ports: [{name: http, containerPort: 5000}]
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 768Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/cxrflow, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: cxrflow-mlflow}} # Each key as a file, for AWS_CA_BUNDLE to name.
