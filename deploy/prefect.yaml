# `slatewise deploy` fills in the placeholders from the config, drops what is not wanted
# (the schedule when it is `never`, the trainer without a training pool) and applies the rest.
name: slatewise
pull: []  # workers import the installed package

deployments:
  - name: "{{ name }}"
    entrypoint: slatewise.flows.flow.run_flow
    parameters:
      config: "{{ config }}"
      workdir: "{{ workdir }}"
      name: "{{ name }}"
    work_pool:
      name: "{{ work_pool }}"
    concurrency_limit: 1  # later runs queue on the server, holding no worker
    schedules:
      - cron: "{{ schedule }}"
        timezone: "{{ timezone }}"
    triggers:
      # It passes no parameters, so an event's payload reaches nothing. Later events inside `within`
      # are dropped, so the run starts only when that time is over, and reads their logs too.
      - name: "slatewise-{{ name }}-logs-arrived"
        type: event
        expect: [slatewise.logs-arrived]
        match:
          prefect.resource.id: "slatewise.{{ name }}"
        within: "{{ debounce_seconds }}"
        schedule_after: "{{ debounce_seconds }}"

  - name: "{{ name }}"
    entrypoint: slatewise.flows.flow.rollback_flow
    parameters:
      workdir: "{{ workdir }}"
      name: "{{ name }}"
    work_pool:
      name: "{{ work_pool }}"

  - name: "{{ name }}"
    entrypoint: slatewise.flows.remote.train_flow
    work_pool:
      name: "{{ training_pool }}"
