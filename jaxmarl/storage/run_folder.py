"""A run's folder: `config.yaml`, `run.json`, `metrics.jsonl` and `checkpoints/`."""

import atexit
import contextlib
import dataclasses
import datetime
import itertools
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import yaml

from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.config.members import file_name
from jaxmarl.config.run_config import Config
from jaxmarl.networks.updet import BUILT_IN_AGENTS
from jaxmarl.storage.checkpoints import Checkpoints, Kept, Weights
from jaxmarl.storage.config_migrations import migrated
from jaxmarl.storage.files import replacing, writing
from jaxmarl.storage.identity import Identity
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import machine, origin_of
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.stored_settings import CENTRALISED, RIVALS, place_of_copy, plain, stored_maps
from jaxmarl.storage.values import decoded
from jaxmarl_common.code_digest import RULES, Rule
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.identity import file_digest
from jaxmarl_envs.registry import is_map_file
from jaxmarl_envs.sim.options import listed
from jaxmarl_envs.smac.scenario_file import is_scenario_path

FORMAT_VERSION = 3
METRICS, SUPERSEDED = "metrics.jsonl", "superseded_metrics.jsonl"
_LOCK = ".lock"


def check_free(path: str | Path) -> None:
    folder = Path(path).expanduser()
    names = {p.name for p in folder.iterdir()} if folder.is_dir() else set()
    never_begun = _LOCK in names and names <= {
        _LOCK,
        ".draft",
        "config.yaml",
        "map",
        RIVALS,
    }  # killed while being made
    taken = folder.is_file() or (names and not never_begun)
    advice = "; resume= continues it" if (folder / "run.json").exists() else ""
    require(not taken, f"out={path} is not a new or empty folder, and no run overwrites another{advice}")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    @contextlib.contextmanager
    def create(
        cls,
        config: Config,
        env: AnyEnvironment,
        identity_record: dict[str, Any],
        parent: str | None,
        cpu_kernels: str | None = None,
    ) -> Iterator["RunFolder"]:
        """Makes and locks `config.out`, or else a folder with a new name in `parent`."""
        run_id, stem = uuid.uuid4().hex, file_name(f"{env.name}_{config.label}")[:60]
        name = f"{stem}_{datetime.datetime.now():%Y-%m-%d_%H-%M-%S}_{run_id[:4]}"
        folder = cls(Path(config.out or Path(str(parent), name)).expanduser())
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the run folder: {error}") from None
        with folder.locked():
            check_free(folder.path)
            folder.write_config(config)
            for file in (Path(x) for x in config.maps if isinstance(x, str) and is_map_file(x)):
                with replacing(folder.path / "map" / file.name) as copy:
                    copy.write(file.expanduser().read_bytes())
            for rival in config.rivals:
                rival.save(folder.path / place_of_copy(rival))
            head = {"first_format_version": FORMAT_VERSION, "id": run_id}
            origin = origin_of(config, env) | identity_record
            folder.write_provenance(config, head | origin | machine() | {"cpu_kernels": cpu_kernels})
            yield folder

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "RunFolder":
        folder = cls(Path(path).expanduser())
        require((folder.path / "run.json").is_file(), f"{path} is not a run folder: it has no run.json")
        try:
            version = int(folder.provenance()["format_version"])
        except (ValueError, LookupError, TypeError):
            hint = "if it is Sacred's, PyMARL's weights are in results/models/<token>"
            raise InputError(f"{folder.path / 'run.json'} is damaged, or is not ours; {hint}") from None
        require(
            version <= FORMAT_VERSION,
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade it",
        )
        return folder

    def discard(self, up_to: Path) -> None:
        """For a run that is refused: removes what `create` wrote, and the empty folders below `up_to`."""
        for name in ("map", RIVALS):
            shutil.rmtree(self.path / name, ignore_errors=True)
        for name in ("run.json", "config.yaml", _LOCK):
            (self.path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # another run may be using one
            for folder in (self.path.absolute(), *self.path.absolute().parents):
                if up_to in folder.parents:
                    folder.rmdir()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of the lock when its process dies."""
        import filelock

        try:
            held = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        with held:
            yield

    def provenance(self) -> dict[str, Any]:
        return json.loads((self.path / "run.json").read_bytes())

    def write_provenance(self, config: Config, provenance: dict[str, Any]) -> None:
        """A folder that this release writes to has this release's format from then on."""
        current = {"format_version": FORMAT_VERSION, "matmul_precision": config.algo.matmul_precision}
        with replacing(self.path / "run.json") as file:
            file.write(json.dumps(current | provenance | current, indent=2).encode())

    def stored(self) -> dict[str, Any]:
        """The content of `config.yaml`, as the current format has it."""
        try:
            stored = yaml.safe_load((self.path / "config.yaml").read_bytes())
            has_maps = {type(name) for name in stored_maps(stored)} == {str}
            require(has_maps and stored["algo"]["name"], "it lacks the map or algo")
        except (
            FileNotFoundError,
            RecursionError,
            yaml.YAMLError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise InputError(
                f"{self.path / 'config.yaml'} is damaged: {' '.join(str(error).split())}"
            ) from None
        return migrated(stored, self.provenance())

    def write_config(self, config: Config) -> None:
        with replacing(self.path / "config.yaml") as file:
            file.write(yaml.safe_dump(plain(config), sort_keys=False).encode())

    def settings(self) -> dict[str, Any]:
        """What `resolve` takes to give its configuration again, but for the fields of a user's modules."""
        settings = self.stored()
        algo, code = settings.pop("algo"), self.code_settings()
        algo = {k: decoded(x) for k, x in algo.items() if "." not in k or k.partition(".")[0] not in code}
        settings.pop("learner", None)
        settings.pop(CENTRALISED, None)
        settings["env_args"] = {key: decoded(value) for key, value in settings["env_args"].items()}
        opponents = listed(settings["env_args"].get("opponent"))
        if copies := [
            x for x in opponents if settings["backend"] == "sim" and str(x).startswith(f"{RIVALS}/")
        ]:
            opponents = [
                self.path / RIVALS / file_name(Path(x).name) if x in copies else x for x in opponents
            ]
            is_list = isinstance(settings["env_args"]["opponent"], list)
            settings["env_args"]["opponent"] = opponents if is_list else opponents[0]
        for key in settings.keys() & {"map", "test_maps"}:
            names = listed(settings[key])
            settings[key] = [str(self._map_copy(Path(x).name)) if is_map_file(x) else x for x in names]
        return {**settings, "algo": algo.pop("name"), **algo}

    def code_settings(self) -> dict[str, str]:
        """The algorithm's settings that were code, such as a mixer or a schedule, with their descriptions."""
        keys = {*MODULE_KEYS, *self.provenance().get("identity", {})}
        return {
            k: x for k, x in self.stored()["algo"].items() if k in keys and x not in (None, *BUILT_IN_AGENTS)
        }

    def record(self, rows: list[Row]) -> RunRecord:
        began_in_format_1 = self.first_format == 1
        return RunRecord(
            str(self.path), self.stored(), self.provenance(), self.identity(), rows, began_in_format_1
        )

    def identity(self) -> Identity:
        """Format 1 recorded none, but its copy of a map file gives that part."""
        recorded, name = self.provenance().get("identity", {}), stored_maps(self.stored())[0]
        if "map" not in recorded and is_map_file(name) and (self.path / "map").is_dir():
            return recorded | {"map": file_digest(self._map_copy(Path(name).name))}
        return recorded

    @property
    def digest_rules(self) -> tuple[Rule, ...]:
        """Those under which its identity may have been computed."""
        return RULES[self.provenance().get("digest_version", 1)]

    @property
    def first_format(self) -> int:
        return self.provenance().get("first_format_version", 1)

    def _map_copy(self, name: str) -> Path:
        """A run that began in format 1 read numbers as YAML 1.1 does, with 010 as 8, and still does."""
        copy = self.path / "map" / name
        if not (self.first_format == 1 and is_scenario_path(name) and copy.is_file()):
            return copy
        try:
            then = yaml.safe_load(copy.read_bytes())
        except (RecursionError, ValueError, yaml.YAMLError):
            return copy
        rewritten = Path(tempfile.mkdtemp(), name)
        atexit.register(shutil.rmtree, rewritten.parent, ignore_errors=True)
        rewritten.write_text(yaml.safe_dump(then), "utf-8")
        return rewritten

    def rows(self, name: str = METRICS) -> list[Row]:
        """Leaves out a last line that a killed run did not finish."""
        path, rows = self.path / name, []
        if not path.is_file():
            require(name != METRICS or not (self.path / "checkpoints").exists(), f"{path} is missing")
            return []
        lines = path.read_bytes().rstrip().split(b"\n")
        for number, line in enumerate(lines, start=1):
            try:
                rows += [json.loads(line)] if line.strip() else []
            except ValueError:
                require(number == len(lines), f"line {number} of {path} is damaged")
        require(all(isinstance(r, dict) and {"seed", "t_env"} <= set(r) for r in rows), f"{path} is damaged")
        return rows

    def append(self, rows: list[Row], name: str = METRICS) -> None:
        with writing(path := self.path / name), open(path, "ab") as file:
            file.write(_lines(rows))
            file.flush()
            os.fsync(file.fileno())

    def replace_rows(self, rows: list[Row]) -> None:
        with replacing(self.path / METRICS) as file:
            file.write(_lines(rows))

    def checkpoints(self, group: int) -> Checkpoints:
        return Checkpoints(self.path / "checkpoints" / f"group_{group}")

    def is_finished(self, config: Config, or_stopped: bool = False) -> bool:
        """With `or_stopped`, a group that its callback stopped counts too. It can be resumed all the same."""
        saved = (self.checkpoints(group).progress() for group in range(len(config.groups)))
        return all(each.tested >= config.last_point or (or_stopped and each.was_stopped) for each in saved)

    def weights(self) -> Weights:
        """Of the members that have begun, which are the first ones."""
        groups = list[Weights]()
        while weights := self.checkpoints(len(groups)).weights():
            groups.append(weights)
        require(groups, f"{self.path} has no weights: the run has not reached its first checkpoint")
        return joined(groups)

    def kept_weights(self) -> Kept:
        groups = itertools.takewhile(
            lambda each: each.folder.is_dir(), map(self.checkpoints, itertools.count())
        )
        return {(group, step): file for group, own in enumerate(groups) for step, file in own.kept().items()}


def joined(groups: list[Weights]) -> Weights:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *groups)


def _lines(rows: list[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
