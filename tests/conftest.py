import os
import shutil

import pytest

import slatewise.components  # noqa: F401  (turns usage reporting off, for child processes too)


@pytest.fixture(scope="session", autouse=True)
def own_prefect_home(tmp_path_factory):
    """No test reaches the developer's Prefect server, profile or database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_API_", "PREFECT_PROFILE"))]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """The summary of one uninterrupted run of the small project. Do not change its files."""
    from projects import run, write_project

    return run(write_project(tmp_path_factory.mktemp("first")).parent)


@pytest.fixture
def project(first_run, tmp_path):
    """A copy of the small project after its first run."""
    return shutil.copytree(first_run.report.parents[3], tmp_path / "shop")


@pytest.fixture
def desk(tmp_path):
    from desk import Desk

    return Desk(tmp_path)


@pytest.fixture
def s3_endpoint(monkeypatch):
    """An S3 server on loopback, and an environment in which no other can be reached."""
    from moto.server import ThreadedMotoServer

    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name, value in {
        "ENDPOINT": endpoint,
        "ENDPOINT_URL": endpoint,
        "ALLOW_HTTP": "true",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "METADATA_ENDPOINT": endpoint,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    yield endpoint
    server.stop()
