import numpy as np
from toy_logs import prepare, train, write_log

from slatewise.components.export import export_bundle
from slatewise.components.serving import Recommender


def test_far_sighted_agents_pass_over_clickbait(tmp_path):
    """Item 1 is clicked more than item 2, but a click on it usually ends the session."""
    rng = np.random.default_rng(0)
    item = rng.integers(1, 3, (500, 20, 1))
    clicked = rng.random(item.shape) < np.where(item == 1, 0.8, 0.5)
    left = rng.random((500, 20)) < np.where(clicked & (item == 1), 0.7, 0.05)[..., 0]
    prepare(write_log(tmp_path, item, clicked, [1, 2], left=left), 100)
    for name, choice in (("myopic", "i1"), ("deers", "i2"), ("pacer", "i2")):
        bundle = tmp_path / f"{name}.bundle"
        bundle.mkdir()
        export_bundle(tmp_path / name if name == "myopic" else train(tmp_path, name, steps=200), bundle)
        assert Recommender.load(bundle).recommend([{"history": []}])[0].items == [choice], name
