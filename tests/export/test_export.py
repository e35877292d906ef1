import numpy as np
import pytest
import torch
from toy_logs import CPU, random_log, train

from slatewise.components.agents.roster import load_agent
from slatewise.components.export import export_bundle
from slatewise.components.export.core import Core
from slatewise.components.export.parity import check_parity, sample_feeds
from slatewise.components.serving.runtime import Bundle


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    until = np.r_[-1, np.full(29, 2**62), 10**12 + 1]  # the best item expired before the log ended
    folder = random_log(tmp_path_factory.mktemp("log"), users=60, item_until=until)
    export_bundle(train(folder, "myopic", steps=20), folder)
    return folder


@pytest.fixture
def core(folder):
    return Core(load_agent(folder / "myopic", CPU)[1])


def test_memory_continues_a_history(folder, core):
    bundle, feeds = Bundle(folder), sample_feeds(core.space, 1, 30, 0, 0, 0)
    history = [name for name in feeds if name.startswith("history")]
    first = bundle.run(feeds | {name: feeds[name][:, :12] for name in history})
    rest = {name: feeds[name][:, 12:] for name in history} | {"memory": first["next_memory"]}
    rest["history_page"] = rest["history_page"] - 4
    resumed, whole = bundle.run(feeds | rest), bundle.run(feeds)
    np.testing.assert_allclose(resumed["next_memory"], whole["next_memory"], atol=1e-4)
    assert (resumed["items"] == whole["items"]).all()


def test_the_catalogue_leaves_out_expired_items(folder, core):
    feeds = sample_feeds(core.space, 1, 0, 0, 0, 0) | {"random": np.zeros((1, 31, 2), np.float32)}
    assert set(Bundle(folder).run(feeds)["items"][0]) == {"", *(f"i{n}" for n in range(1, 30))}


def test_parity_fails_when_the_scores_differ(folder, core):
    check_parity(core, Bundle(folder))
    core.base.classes.weight.add_(torch.randn_like(core.base.classes.weight))
    with pytest.raises(RuntimeError, match="differs from torch"):
        check_parity(core, Bundle(folder))


def test_parity_fails_when_the_state_differs(folder, core):
    core.base.encoder.noticed.add_(0.5)
    with pytest.raises(RuntimeError, match="encodes a history differently"):
        check_parity(core, Bundle(folder))
