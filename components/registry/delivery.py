"""Copying a bundle to where others serve it: a folder or a bucket."""

from datetime import timedelta
from pathlib import Path

from obstore import exceptions
from obstore.store import LocalStore, ObjectStore, from_url

from slatewise.components.registry.bundles import read_bundle
from slatewise.data_contracts.config.operations import Layout
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.manifest import MANIFEST_FILE, POLICY_FILE

BUCKET_SCHEMES = ("s3", "gs", "az")
TRITON_MODEL = "slatewise"
# Triton reads the tensors from the graph, so one configuration fits every version.
TRITON_CONFIG = f'name: "{TRITON_MODEL}"\nbackend: "onnxruntime"\nmax_batch_size: 0\n'


def deliver(bundle: Path, destination: Path | str, layout: Layout = "bundle") -> str:
    """Deliver the bundle unless it is there already, and return the place of its files.

    A wrong destination is an InputError. A ConnectionError may pass, so it is worth a retry.
    """
    _, graph = read_bundle(bundle)
    manifest = (bundle / MANIFEST_FILE).read_bytes()
    destination = str(destination)
    remote = "://" in destination
    try:
        store = _bucket(destination) if remote else LocalStore(Path(destination).absolute(), mkdir=True)
        if layout == "triton":
            return f"{destination.rstrip('/')}/{_put_triton(store, manifest, graph)}"
        if _get(store, MANIFEST_FILE) != manifest or _get(store, POLICY_FILE) != graph:
            # Each file appears whole. A reader that falls between the two sees the checksum fail.
            store.put(POLICY_FILE, graph)
            store.put(MANIFEST_FILE, manifest)
        return destination
    except (exceptions.BaseError, OSError) as error:
        message = f"Cannot export to {destination}: {str(error).splitlines()[0]}"
        if remote and isinstance(error, exceptions.GenericError):
            raise ConnectionError(message) from error
        raise InputError(f"{message}. Check that it exists and that you may write to it.") from error


def _bucket(url: str) -> ObjectStore:
    if url.partition("://")[0] not in BUCKET_SCHEMES:
        raise InputError(f"Cannot export to {url}: give a folder, or an s3://, gs:// or az:// address.")
    return from_url(url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)})


def _put_triton(store: ObjectStore, manifest: bytes, graph: bytes) -> str:
    """Triton serves the highest number, so a rollback is delivered under a new one too."""
    if _get(store, f"{TRITON_MODEL}/config.pbtxt") is None:  # one that is there may have been tuned
        store.put(f"{TRITON_MODEL}/config.pbtxt", TRITON_CONFIG.encode())
    folders = [path.rpartition("/")[2] for path in store.list_with_delimiter(TRITON_MODEL)["common_prefixes"]]
    newest = max((int(name) for name in folders if name.isdecimal()), default=0)
    if _get(store, f"{TRITON_MODEL}/{newest}/{MANIFEST_FILE}") != manifest:
        newest += 1
        store.put(f"{TRITON_MODEL}/{newest}/model.onnx", graph)
        store.put(f"{TRITON_MODEL}/{newest}/{MANIFEST_FILE}", manifest)
    return f"{TRITON_MODEL}/{newest}"


def _get(store: ObjectStore, path: str) -> bytes | None:
    try:
        return bytes(store.get(path).bytes())
    except FileNotFoundError:
        return None
