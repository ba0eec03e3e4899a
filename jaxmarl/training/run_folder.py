"""A run's folder: `config.yaml`, `run.json`, `metrics.jsonl` and the final weights."""

import dataclasses
import datetime
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
import yaml

from jaxmarl.config import MODULE_KEYS, Config
from jaxmarl.networks.agents import Params
from jaxmarl.training.metrics import Row
from jaxmarl.training.provenance import provenance
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import InputError, require
from jaxmarl_envs.registry import is_map_file

FORMAT_VERSION = 1


def check_free(path: str) -> None:
    folder = Path(path).expanduser()
    taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    require(not taken, f"out={path} already exists and is not an empty folder; no run overwrites another")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, config: Config, env: AnyEnvironment, parent: str | None) -> "RunFolder":
        """Makes `config.out`, or else a folder with a new name in `parent`."""
        try:
            if config.out is None:
                stem = re.sub(r"[^\w.-]+", "_", f"{env.name}_{config.label}")[:100]
                Path(str(parent)).mkdir(parents=True, exist_ok=True)
                prefix = f"{stem}_{datetime.datetime.now():%Y-%m-%d_%H-%M-%S}_"
                path = Path(str(parent)) / Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).name
                path.chmod(path.parent.stat().st_mode)
            else:
                path = Path(config.out).expanduser()
                path.mkdir(parents=True, exist_ok=True)
            with open(path / "run.json", "x") as file:  # claims the folder
                json.dump({"format_version": FORMAT_VERSION, **provenance(config, env)}, file, indent=2)
        except OSError as error:
            raise InputError(f"cannot make the run folder: {error}") from None
        (path / "config.yaml").write_text(yaml.safe_dump(_plain(config, env), sort_keys=False))
        (path / "metrics.jsonl").touch()
        if isinstance(config.map, str) and is_map_file(config.map):
            (path / "map").mkdir()
            shutil.copyfile(Path(config.map).expanduser(), path / "map" / Path(config.map).name)
        return cls(path)

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        require((path / "run.json").is_file(), f"{path} is not a run folder: it has no run.json")
        try:
            version = cls(path).provenance()["format_version"]
        except (ValueError, LookupError, TypeError):
            hint = "if it is Sacred's, PyMARL's weights are in results/models/<token>"
            raise InputError(f"{path / 'run.json'} is damaged, or is not ours; {hint}") from None
        require(
            version <= FORMAT_VERSION,
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}",
        )
        return cls(path)

    def provenance(self) -> dict[str, Any]:
        return json.loads((self.path / "run.json").read_bytes())

    def append(self, rows: list[Row]) -> None:
        with open(self.path / "metrics.jsonl", "a") as file:
            file.write("".join(json.dumps(row) + "\n" for row in rows))

    def rows(self) -> list[Row]:
        """Leaves out a last line that a killed run did not finish."""
        return [json.loads(line) for line in (self.path / "metrics.jsonl").read_bytes().split(b"\n")[:-1]]

    def settings(self) -> dict[str, Any]:
        """What `resolve` takes to give this run's configuration again."""
        settings = yaml.safe_load((self.path / "config.yaml").read_bytes())
        algo = settings.pop("algo")
        if is_map_file(settings["map"]):
            settings["map"] = str(self.path / "map" / Path(settings["map"]).name)
        return {**settings, "algo": algo.pop("name"), **algo}

    def save_weights(self, params: dict[str, Params]) -> None:
        import orbax.checkpoint as ocp

        with ocp.StandardCheckpointer() as checkpointer:
            checkpointer.save(self._weights, params)

    def weights(self) -> dict[str, Params]:
        """By network, with a leading axis of seeds."""
        import orbax.checkpoint as ocp

        require(self._weights.exists(), f"{self.path} has no weights: the run is unfinished, or was killed")
        with ocp.PyTreeCheckpointer() as checkpointer:
            return checkpointer.restore(self._weights)

    @property
    def _weights(self) -> Path:
        return (self.path / "checkpoints" / "final").absolute()


def _plain(config: Config, env: AnyEnvironment) -> dict[str, Any]:
    algo = {"name": config.algo_name, **vars(config.algo)}
    algo |= {key: _describe(algo[key]) for key in MODULE_KEYS if algo.get(key) is not None}
    env_args = {key: np.asarray(value).tolist() for key, value in config.env_args.items()}
    settings = {
        **vars(config),
        "algo": algo,
        "name": config.label,
        "env_args": env_args,
        "pool": vars(config.pool),
    }
    settings["map"] = config.map if isinstance(config.map, str) else f"<{env.name}>"
    del settings["algo_name"]
    return settings


def _describe(module: nn.Module) -> str:
    """The import path of a module's class, followed by any attributes that differ from their defaults."""
    fields = [field for field in dataclasses.fields(module) if field.name not in ("parent", "name")]
    changed = [
        f"{f.name}={getattr(module, f.name)!r}" for f in fields if getattr(module, f.name) is not f.default
    ]
    return f"{type(module).__module__}.{type(module).__qualname__}" + (
        f"({', '.join(changed)})" if changed else ""
    )
