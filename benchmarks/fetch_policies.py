"""Downloads the policies that were trained on the real game into DATA_DIR/policies, for fidelity.py.

Each comes from its authors' repository on GitHub, at the commit in policy_sources.yaml, and stays under
their licence. Reading them needs PyTorch. A policy that is there already is not downloaded again.
"""

import argparse
import hashlib
import http.client
import io
import json
import pickle
import sys
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from jaxmarl.cli.errors import guarded
from jaxmarl.storage.files import replacing
from jaxmarl.storage.torch_files import import_torch
from jaxmarl_common.errors import InputError, require

SOURCES = Path(__file__).with_name("policy_sources.yaml")
GITHUB = "https://raw.githubusercontent.com"
ARRAYS = (
    *("fc1.weight", "fc1.bias"),
    *("rnn.weight_ih", "rnn.weight_hh", "rnn.bias_ih", "rnn.bias_hh"),
    *("fc2.weight", "fc2.bias"),
)
Weights = Mapping[str, np.ndarray]  # by the names in `ARRAYS`, with an underscore for the dot


def checksum(weights: Weights) -> str:
    """SHA-256 of the arrays as little-endian float32, in the order of `ARRAYS`."""
    arrays = (np.asarray(weights[name.replace(".", "_")], "<f4") for name in ARRAYS)
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def converted(content: bytes) -> Weights:
    """The agent's arrays in a PyTorch file, under any prefix. The weights-only loader runs no code."""
    try:
        state = import_torch().load(io.BytesIO(content), "cpu", weights_only=True)
        found = {".".join(key.split(".")[-2:]): value.detach().numpy() for key, value in state.items()}
        return {name.replace(".", "_"): found[name] for name in ARRAYS}
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError) as error:
        raise InputError(f"it is not the weights of PyMARL's agent ({type(error).__name__})") from error


def fetch(name: str, source: Mapping[str, Any], server: str, folder: Path) -> None:
    path = folder / f"{name}.npz"
    if path.exists():
        require(checksum(np.load(path)) == source["sha256"], f"{path} holds other weights; move it away")
        return
    url = f"{server.rstrip('/')}/{source['repo']}/{source['commit']}/{urllib.parse.quote(source['path'])}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            weights = converted(response.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"{url}: {error}") from error
    require(checksum(weights) == source["sha256"], f"{url}: its weights do not have the recorded checksum")
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **weights)


def fetch_all(sources: Mapping[str, Any], server: str, folder: Path) -> int:
    """The index is written only if every policy arrived, since a mean over some would be another figure."""
    import_torch()
    failures = 0
    for name, source in sources.items():
        try:
            fetch(name, source, server, folder)
            print(name, flush=True)
        except InputError as error:
            failures += 1
            print(f"{name}: {error}", file=sys.stderr, flush=True)
    require(not failures, f"{failures} of {len(sources)} policies are missing; run this again to retry them")
    with replacing(folder / "index.json") as file:
        index = [{"file": f"{name}.npz", **source} for name, source in sources.items()]
        file.write(json.dumps(index, indent=1).encode())
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--server", default=GITHUB, help="it serves REPO/COMMIT/PATH (default: %(default)s)")
    parser.add_argument("--sources", type=Path, default=SOURCES, help="another list of policies")
    args = parser.parse_args(arguments)
    folder = args.data.expanduser() / "policies"
    return guarded(lambda: fetch_all(yaml.safe_load(args.sources.read_bytes()), args.server, folder))


if __name__ == "__main__":
    sys.exit(main())
