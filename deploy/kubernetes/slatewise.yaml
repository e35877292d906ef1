logs:
  path: /work/logs
  served: /work/artifacts/served
orchestration:
  name: production
  work_pool: slatewise
  training_pool: slatewise-gpu  # remove this and the GPU worker to train on the CPU worker
