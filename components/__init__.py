"""The logic of every stage, one folder per job."""

import os

# Several libraries report usage unless told otherwise before they are imported.
os.environ.update(
    DO_NOT_TRACK="1",
    GX_ANALYTICS_ENABLED="false",
    ORT_DISABLE_TELEMETRY="1",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages spare torch's large tensors most page faults
