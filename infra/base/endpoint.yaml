apiVersion: v1
kind: ServiceAccount
metadata: {name: endpoint}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata: {name: endpoint}
spec:
  selector: {app.kubernetes.io/name: endpoint}
  ports: [{name: http, port: 3000}]
---
# For Prometheus: each pod counts for itself, and one that is not ready says why.
apiVersion: v1
kind: Service
metadata: {name: endpoint-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: endpoint}
  ports: [{name: http, port: 3000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: endpoint}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: endpoint}
  template:
    metadata:
      labels: {app.kubernetes.io/name: endpoint}
    spec:
      serviceAccountName: endpoint
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 90 # To finish the requests in hand, and then write the last answers.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: endpoint}
      containers:
        - name: endpoint
          image: cxrflow-serving
          env:
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
          envFrom:
            - configMapRef: {name: cxrflow-endpoint}
            - secretRef: {name: cxrflow-endpoint}
          ports: [{name: http, containerPort: 3000}]
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Not ready until the model has a champion, nor while no worker thread has been free for a while.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: # Requests still arrive for a moment after the pod has left the Service.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/cxrflow, readOnly: true}
      volumes:
        - {name: workspace, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: cxrflow-endpoint}} # Each key as a file, for AWS_CA_BUNDLE to name.
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: endpoint}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: endpoint}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: endpoint}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # Or an endpoint with no champion yet would block a node's drain.
  selector:
    matchLabels: {app.kubernetes.io/name: endpoint}
