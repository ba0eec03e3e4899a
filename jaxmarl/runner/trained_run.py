"""A run that has been trained or loaded: its settings, its metrics, and each member's weights."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import cloudpickle
import jax
import numpy as np

from jaxmarl.acting.actor import ActingState
from jaxmarl.acting.evaluation import Evaluator
from jaxmarl.acting.rivals import Rival
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config
from jaxmarl.data.trees import entry, stacked
from jaxmarl.storage import pymarl_checkpoint, yu_checkpoint
from jaxmarl.storage.checkpoints import Kept, Progress, Weights
from jaxmarl.storage.identity import Identity, code_identity, on_map
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import headline_metric, is_unseen, map_names, origin_on
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.steps import Timeline, by_member
from jaxmarl.storage.stored_settings import has_own_test_policy, plain
from jaxmarl_common.code_digest import digest
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.smac.interface import SmacInterface


@dataclasses.dataclass(frozen=True)
class TrainedRun:
    config: Config
    env: AnyEnvironment  # where its policies play, which need not be where they were trained
    members: list[Member]  # those that have weights
    weights: Weights
    rows: list[Row]
    folder: Path | None
    identity: Identity
    origin: dict[str, Any]  # the map and the engine that it was trained on, as in `run.json`
    kept: Kept
    # Of a loaded run, the user's code that was not given again, with the folder's description of it.
    absent: dict[str, str] = dataclasses.field(default_factory=dict)
    can_act: bool = True  # false if its tests need a learner's class that is absent

    @property
    def headline(self) -> str:
        """The metric to show by default."""
        return headline_metric(self.origin)

    @property
    def aligned_rows(self) -> list[Row]:
        """A row for each map, member and step."""
        points, maps = (self.config.test_interval, self.config.last_point), self.by_map()
        return [row for part in maps for row in Timeline(by_member(part.rows), *points).rows()]

    @property
    def record(self) -> RunRecord:
        if self.folder and (self.folder / "run.json").exists():
            whole = RunFolder(self.folder).record(self.rows)
        else:
            source = f"the result of {self.config.label} on {self.origin['map']}"
            provenance = {"identity": self.identity} | self.origin
            stored = plain(self.config) | ({"map": self.origin["map"]} if "trained_on" in self.origin else {})
            whole = RunRecord(source, stored, provenance, self.identity, self.rows)
        is_part = "trained_on" in self.origin and "maps" in whole.provenance
        return (
            next(x for x in whole.by_map() if x.provenance["map"] == self.origin["map"]) if is_part else whole
        )

    def by_map(self) -> list[Self]:
        """The metrics and the networks of each map. All still play on this one's."""
        names = map_names(self.origin)
        if len(names) == 1:
            return [self]
        return [
            dataclasses.replace(
                self,
                weights=_networks_of(self.weights, origin_on(self.origin, name)),
                rows=[row for row in self.rows if row["map"] == name],
                identity=self.identity if name == names[0] else on_map(self.identity, name),
                origin=origin_on(self.origin, name),
            )
            for name in names
        ]

    def playing(self, map: Any) -> Self:
        config = self.config.on_map(map)
        return dataclasses.replace(self, config=config, env=config.make_env())

    def against(self, opponent: Any) -> Self:
        config = self.config.without_self_play()
        config = dataclasses.replace(config, env_args=config.env_args | {"opponent": opponent})
        if isinstance(self.env, SimEnv) and not isinstance(config.map, str):
            raise InputError("another opponent needs the map's name: choose it with policy(map=...)")
        return dataclasses.replace(self, config=config, env=config.make_env())

    def as_rival(self) -> Rival:
        """Of a run with one member."""
        (member,), params = self.members, entry(self.acting().params["agent"], 0)
        algo = self.algo_of(member)
        require(isinstance(self.env, SmacInterface), f"a policy that plays {self.env.name} cannot play SMAC")
        require(not algo.env_defaults.get("heuristic_ai"), "the heuristic cannot be an opponent or a partner")
        assert isinstance(self.env, SmacInterface)
        flags = dataclasses.replace(self.env.flags, **self.identity.get("env_args", {}))
        acts = ("agent", "controller", *["algo"] * has_own_test_policy(type(algo)))
        code = {key: x for key, x in code_identity(algo, "2").items() if key in acts}
        content = hashlib.sha256(
            b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(params))
        ).hexdigest()
        alone = dataclasses.replace(self, rows=[], kept={})
        return Rival(self.config.label, digest((content, code))[:12], algo, params, flags, alone.save_alone)

    def save_alone(self, path: Path) -> None:
        """Writes a run folder with the weights of its one member, and without the opponents that it had."""
        (member,), config, folder = self.members, self.config.without_self_play(), RunFolder(path)
        env_args = {key: value for key, value in config.env_args.items() if key != "opponent"}
        one = {"seed": member.seed, "seeds": 1, "sweep": {}, "group_size": None, "algo": self.algo_of(member)}
        config = dataclasses.replace(config, env_args=env_args, **one)  # type: ignore[arg-type]
        folder.write_config(config)
        folder.replace_rows([])
        folder.checkpoints(0).save_weights(self.own_weights, Progress())
        folder.write_provenance(config, self.origin | {"identity": self.identity})

    def kept_steps(self) -> list[int]:
        """Those at which `save_model_interval` has kept the weights of all members."""
        groups = [group for group, _ in self._places()]
        return sorted({step for _, step in self.kept if all((x, step) in self.kept for x in groups)})

    def at_step(self, step: int) -> Self:
        """With the weights that were kept there."""
        steps, places = self.kept_steps(), self._places()
        require(
            steps, "this run has only its latest weights: train with save_model_interval to keep earlier ones"
        )
        if (step := typed("step", step, int)) not in steps:
            nearest = sorted(sorted(steps, key=lambda other: abs(other - step))[:3])
            raise InputError(
                f"no weights were kept at step {step:,}; nearest: {', '.join(map(str, nearest))}"
            )
        groups = {group: Weights.read(self.kept[group, step]) for group in dict(places)}
        weights = stacked([entry(groups[group], index) for group, index in places])
        return dataclasses.replace(self, weights=_networks_of(weights, self.origin))

    def _places(self) -> list[tuple[int, int]]:
        """Each member's group, and its index there."""
        everyone = {member: index for index, member in enumerate(self.config.members)}
        return [divmod(everyone[member], self.config.group_size or len(everyone)) for member in self.members]

    def only(self, members: Sequence[Member]) -> Self:
        kept = set(members)
        return self._part(
            list(map(self.members.index, members)), [r for r in self.rows if Member.of(r) in kept]
        )

    def by_variant(self) -> list[Self]:
        parts = {member.variant: (list[int](), list[Row]()) for member in self.members}
        for index, member in enumerate(self.members):
            parts[member.variant][0].append(index)
        for row in self.rows:
            if part := parts.get(Member.of(row).variant):
                part[1].append(row)
        return [self._part(*part) for part in parts.values()]

    def _part(self, indices: list[int], rows: list[Row]) -> Self:
        members, weights = [self.members[index] for index in indices], entry(self.weights, np.array(indices))
        return dataclasses.replace(self, members=members, weights=weights, rows=rows)

    def require_code(self, *keys: str) -> None:
        for key in self.absent.keys() & keys:
            require(False, f"this needs the run's {key}: load it with {key}=, which was {self.absent[key]}")

    def algo_of(self, member: Member) -> Algorithm:
        return self.config.algo.with_settings(self._settings_of(member))

    def acting(self) -> ActingState:
        """What the members' tests read, with a leading axis of members."""
        if not self.can_act:
            self.require_code("algo")
        algo = self.config.algo
        settings = stacked([algo.traced_values(self._settings_of(member)) for member in self.members])
        return ActingState.of(algo, settings, self.own_weights.params, (), self.weights.t_env)

    @property
    def own_weights(self) -> Weights:
        """The networks of the map on which it plays, or else those of the first map."""
        return self.weights.on_map(self.env.name)

    def evaluator(self, epsilon: float = 0) -> Evaluator:
        return Evaluator(self.env, self.config.algo, self.acting(), self.config.pool, epsilon)

    def export_pymarl(self, member: Member, folder: Path) -> Path:
        """Writes `<folder>/<step>/agent.th` and the rest, and returns the folder that holds them."""
        params, step = entry(self.own_weights, self.members.index(member))
        require(not is_unseen(self.origin), f"{self.origin['map']} was not trained on, so export another map")
        algo = self.algo_of(member)
        pymarl_checkpoint.write(folder / str(step), algo, params)
        if yu_checkpoint.fits(algo):
            yu_checkpoint.write(folder / str(step), params)
        return folder / str(step)

    def __getstate__(self) -> bytes:
        """Settings may hold schedules, and classes from a notebook, which `pickle` alone cannot store."""
        config = dataclasses.replace(self.config, callback=None)
        return cloudpickle.dumps(vars(self) | {"config": config})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def _settings_of(self, member: Member) -> dict[str, float]:
        """Its swept values, without those of absent code."""
        fields = {field.name for field in dataclasses.fields(self.config.algo)} - self.absent.keys()
        return {name: value for name, value in member.settings.items() if name.partition(".")[0] in fields}


def _networks_of(weights: Weights, origin: dict[str, Any]) -> Weights:
    """Where that is one map's part of a run, only its own. An unseen map has only the agent."""
    if is_unseen(origin):
        return weights._replace(params={"agent": weights.params["agent"]})
    return weights.on_map(origin["map"]) if "trained_on" in origin else weights
