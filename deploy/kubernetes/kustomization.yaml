apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [storage.yaml, prefect-server.yaml, workers.yaml, serving.yaml]
images:
  - name: slatewise
    newName: registry.example.com/slatewise  # where you pushed the image
    newTag: 0.1.0
configMapGenerator:
  - name: slatewise-config
    files: [slatewise.yaml]
  - name: slatewise-prefect
    literals: [PREFECT_API_URL=http://prefect:4200/api]
