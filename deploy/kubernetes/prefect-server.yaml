# Leave this file out if you have a Prefect server, and point PREFECT_API_URL at that.
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  strategy: {type: Recreate}  # SQLite has one writer
  selector:
    matchLabels: {app: prefect}
  template:
    metadata:
      labels: {app: prefect}
    spec:
      enableServiceLinks: false  # they would appear as PREFECT_* settings
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: server
          image: slatewise
          command: [prefect, server, start, --host, 0.0.0.0]
          env:
            - {name: PREFECT_HOME, value: /prefect}
            - {name: PREFECT_UI_API_URL, value: /api}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: slatewise, key: prefect-login}
          readinessProbe:
            httpGet: {path: /api/health, port: 4200}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: home, mountPath: /prefect}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: prefect-home}
---
apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: prefect}
  ports:
    - {port: 4200}
