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
