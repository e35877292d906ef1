apiVersion: apps/v1
kind: Deployment
metadata: {name: slatewise-worker}
spec:
  selector:
    matchLabels: {app: slatewise-worker}
  template:
    metadata:
      labels: {app: slatewise-worker}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      initContainers:
        # A changed config replaces the pod, which applies it again.
        - name: deploy
          image: slatewise
          command: [slatewise, deploy, /etc/slatewise/slatewise.yaml, --workdir, /work/artifacts]
          envFrom: &address
            - configMapRef: {name: slatewise-prefect}
          env: &login
            - name: PREFECT_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: slatewise, key: prefect-login}
          volumeMounts: &mounts
            - {name: work, mountPath: /work}
            - {name: config, mountPath: /etc/slatewise}
      containers:
        - name: worker
          image: slatewise
          command: [prefect, worker, start, --pool, slatewise, --type, process]
          envFrom: *address
          env: *login
          volumeMounts: *mounts
          resources:
            requests: {cpu: "4", memory: 8Gi}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: slatewise-work}
        - name: config
          configMap: {name: slatewise-config}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: slatewise-gpu-worker}
spec:
  replicas: 2  # each trains one agent at a time
  selector:
    matchLabels: {app: slatewise-gpu-worker}
  template:
    metadata:
      labels: {app: slatewise-gpu-worker}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: worker
          image: slatewise
          command: [prefect, worker, start, --pool, slatewise-gpu, --type, process, --limit, "1"]
          envFrom:
            - configMapRef: {name: slatewise-prefect}
          env:
            - name: PREFECT_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: slatewise, key: prefect-login}
          volumeMounts:
            - {name: work, mountPath: /work}
          resources:
            requests: {cpu: "1", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: slatewise-work}
