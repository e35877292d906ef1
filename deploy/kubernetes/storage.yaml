# The logs and the working folder. The storage class must support file locks across nodes, as NFSv4 does.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: slatewise-work}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: prefect-home}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
