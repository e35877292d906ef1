# These pods restart until a run has promoted the first champion.
apiVersion: apps/v1
kind: Deployment
metadata: {name: slatewise-serving}
spec:
  replicas: 2
  selector:
    matchLabels: {app: slatewise-serving}
  template:
    metadata:
      labels: {app: slatewise-serving}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: server
          image: slatewise
          command: [slatewise, serve, --workdir, /work/artifacts, --host, 0.0.0.0, --port, "8000"]
          env:
            - name: SLATEWISE_TOKEN
              valueFrom:
                secretKeyRef: {name: slatewise, key: token}
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: work, mountPath: /work}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: slatewise-work}
---
apiVersion: v1
kind: Service
metadata: {name: slatewise}
spec:
  selector: {app: slatewise-serving}
  ports:
    - {port: 8000}
