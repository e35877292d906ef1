"""Reading a bundle's files, with its checksum verified."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.manifest import MANIFEST_FILE, POLICY_FILE, Manifest


def read_bundle(folder: Path) -> tuple[Manifest, bytes]:
    """The manifest and the graph's bytes. Use these bytes: the file may change after the check."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
        graph = (folder / POLICY_FILE).read_bytes()
    except OSError as error:
        raise InputError(f"{folder} is not a bundle: {error.strerror}: {error.filename}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{folder / MANIFEST_FILE} is damaged, or from another release of Slatewise: "
            f"{': '.join([*map(str, problem['loc']), problem['msg']])}. Export the policy again."
        ) from error
    if hashlib.sha256(graph).hexdigest() != manifest.sha256:
        raise InputError(
            f"{folder / POLICY_FILE} does not match the checksum in its manifest, so it is damaged or "
            "incomplete. Copy or export the bundle again."
        )
    return manifest, graph
