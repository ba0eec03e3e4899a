"""The download of policies, against a local server. The public sources are never contacted."""

import functools
import http.server
import json
import re
import threading

import numpy as np
import pytest
import yaml

import jaxmarl_envs
from benchmarks import fetch_policies


def test_each_source_names_a_map_a_whole_commit_and_a_checksum():
    sources = yaml.safe_load(fetch_policies.SOURCES.read_bytes()).values()
    assert sum("win_rate" in source["real"] for source in sources) == 48
    for source in sources:
        assert source["map"] in jaxmarl_envs.map_names()
        assert re.fullmatch("[0-9a-f]{40} [0-9a-f]{64}", f"{source['commit']} {source['sha256']}")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Two policies on a server: one as PyMARL saves it, and one under a prefix, in PyTorch's old format."""
    torch = pytest.importorskip("torch")
    root, sources = tmp_path / "server", {}
    for name, prefix in (("plain", ""), ("nested", "agent.")):
        layers = {"fc1": torch.nn.Linear(42, 4), "rnn": torch.nn.GRUCell(4, 4), "fc2": torch.nn.Linear(4, 9)}
        state = torch.nn.ModuleDict(layers).state_dict()
        (path := root / "some/repo/abc" / f"{name} 1.th").parent.mkdir(parents=True, exist_ok=True)
        saved = {prefix + key: value for key, value in state.items()}
        torch.save(saved, path, _use_new_zipfile_serialization=not prefix)
        sha256 = fetch_policies.checksum({key.replace(".", "_"): x.numpy() for key, x in state.items()})
        sources[name] = {
            "map": "3m",
            "repo": "some/repo",
            "commit": "abc",
            "path": path.name,
            "sha256": sha256,
        }
    (tmp_path / "sources.yaml").write_text(yaml.safe_dump(sources, sort_keys=False))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arguments = [tmp_path / "data", "--sources", tmp_path / "sources.yaml"]
        arguments += ["--server", f"http://127.0.0.1:{server.server_port}"]
        yield lambda: fetch_policies.main([str(x) for x in arguments]), root / "some/repo/abc"
        server.shutdown()


@pytest.mark.torch
def test_policies_are_downloaded_converted_and_kept(served, tmp_path):
    fetch, files = served
    assert fetch() == 0
    index = json.loads((tmp_path / "data/policies/index.json").read_bytes())
    assert [entry["file"] for entry in index] == ["plain.npz", "nested.npz"]
    assert np.load(tmp_path / "data/policies/nested.npz")["fc1_weight"].shape == (4, 42)
    for file in files.iterdir():
        file.unlink()
    assert fetch() == 0


@pytest.mark.torch
@pytest.mark.parametrize(
    ("fault", "message"), [("other", "checksum"), ("page", "not the weights"), ("gone", "404")]
)
def test_a_wrong_download_is_named_and_not_kept_and_the_others_are(served, tmp_path, capsys, fault, message):
    fetch, files = served
    good = (file := files / "plain 1.th").read_bytes()
    file.write_bytes((files / "nested 1.th").read_bytes() if fault == "other" else b"<html>Sign in</html>")
    if fault == "gone":
        file.unlink()
    assert fetch() != 0 and re.search(f"plain: http.*{message}", capsys.readouterr().err)
    assert [path.name for path in (tmp_path / "data/policies").iterdir()] == ["nested.npz"]
    file.write_bytes(good)
    assert fetch() == 0
