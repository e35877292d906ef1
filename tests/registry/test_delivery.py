import httpx
import pytest
from obstore.store import from_url
from toy_bundle import toy_bundle

from slatewise.components.registry.delivery import deliver
from slatewise.components.serving import Recommender
from slatewise.data_contracts.errors import InputError


@pytest.fixture
def bundles(tmp_path):
    return toy_bundle(tmp_path, "a"), toy_bundle(tmp_path, "b")


@pytest.fixture
def bucket(s3_endpoint):
    httpx.put(f"{s3_endpoint}/policies").raise_for_status()
    return "s3://policies"


def test_a_folder_becomes_the_bundle_and_keeps_its_other_files(bundles, tmp_path):
    folder = tmp_path / "out #1" / "my model"
    deliver(bundles[0], folder)
    (folder / "notes.txt").write_text("mine")
    deliver(bundles[1], folder)
    assert Recommender.load(folder).recommend([{}])[0].version == "b"
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "notes.txt", "policy.onnx"]


def test_delivering_again_writes_only_to_repair(bundles, tmp_path):
    graph = tmp_path / "out" / "policy.onnx"
    deliver(bundles[0], graph.parent)
    written = graph.stat().st_ino
    deliver(bundles[0], graph.parent)
    assert graph.stat().st_ino == written
    graph.write_bytes(b"from an interrupted export")
    deliver(bundles[0], graph.parent)
    assert graph.read_bytes() == (bundles[0] / "policy.onnx").read_bytes()


def test_triton_gets_a_higher_number_for_each_change_rollbacks_included(bundles, tmp_path):
    first, second = bundles
    model = tmp_path / "models" / "slatewise"
    places = [deliver(bundle, model.parent, "triton") for bundle in (first, first, second)]
    assert places == [f"{model}/1", f"{model}/1", f"{model}/2"]
    assert 'backend: "onnxruntime"' in (model / "config.pbtxt").read_text()

    (model / "config.pbtxt").write_text("tuned")
    deliver(first, model.parent, "triton")
    assert (model / "3" / "model.onnx").read_bytes() == (first / "policy.onnx").read_bytes()
    assert (model / "config.pbtxt").read_text() == "tuned"


def test_a_bucket_takes_both_layouts_and_a_missing_one_is_named(bundles, bucket):
    deliver(bundles[0], f"{bucket}/home")
    assert [deliver(bundle, f"{bucket}/triton/", "triton")[-1] for bundle in bundles] == ["1", "2"]
    store = from_url(bucket)
    assert store.get("home/policy.onnx").bytes() == (bundles[0] / "policy.onnx").read_bytes()
    assert store.get("triton/slatewise/2/model.onnx").bytes() == (bundles[1] / "policy.onnx").read_bytes()
    for layout in ("bundle", "triton"):
        with pytest.raises(InputError, match="Cannot export to s3://absent"):
            deliver(bundles[0], "s3://absent", layout)


def test_a_destination_that_cannot_work_is_an_input_error(bundles):
    with pytest.raises(InputError, match="give a folder"):
        deliver(bundles[0], "memory:///somewhere")
    with pytest.raises(InputError, match="Cannot export"):
        deliver(bundles[0], bundles[1] / "policy.onnx")
