"""The keys of pymarl2, EPyMARL and MAPPO's own code that have other names here. Every command takes them."""

from collections.abc import Mapping
from typing import Any

from jaxmarl.algorithms import PQN, Algorithm
from jaxmarl.algorithms.ppo import PPO
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.config.forks import FORKS
from jaxmarl.networks.updet import BUILT_IN_AGENTS
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import InputError, require

_MIXERS, _AGENTS = FORKS["mixers"], FORKS["agents"]
_INTERVAL_OR_TAU = "target_update_interval_or_tau"


def with_named_mixer(settings: Mapping[str, Any]) -> dict[str, Any]:
    """In PyMARL a mixer's name chooses among IQL, VDN and QMIX. Here the algorithm does."""
    given = dict(settings)
    for key in ("mixer", "algo.mixer"):
        if not _is_name(mixer := given.get(key)):
            continue
        require(
            mixer in _MIXERS,
            f"there is no mixer {mixer}. Choose from {', '.join(_MIXERS)}, or give the import path"
            " of your own; examples/qatten.py is one",
        )
        algo, meant = given.get("algo", "qmix"), _MIXERS[given.pop(key)]
        if algo in ("iql", "vdn", "qmix"):
            given["algo"] = meant
        else:
            is_its_own = algo == meant or (mixer == "qmix" and algo in ("ow_qmix", "cw_qmix"))
            require(is_its_own, f"mixer={mixer} does not go with algo={algo}; it is that of algo={meant}")
    return given


def our_name(key: str, cls: type[Algorithm]) -> str:
    """A field of a user's own learner keeps its name."""
    name = str(key).removeprefix("algo.")
    return key if name in cls.__dataclass_fields__ else FORKS["renamed"].get(name, key)


def under_our_names(settings: Mapping[str, Any], cls: type[Algorithm]) -> dict[str, Any]:
    """Where a setting is given under two names, the later value counts."""
    given = dict[str, Any]()
    for key, value in settings.items():
        named = {our_name(key, cls): value}
        if key.removeprefix("algo.") == "agent" and _is_name(value) and value not in BUILT_IN_AGENTS:
            require(
                value in _AGENTS,
                f"there is no agent {value}. Choose from {', '.join(_AGENTS | BUILT_IN_AGENTS)}, add"
                " use_rnn=false for a feed-forward one, or give the import path of your own",
            )
            named = _AGENTS[value]
        for name, own_value in named.items():
            earlier = name.removeprefix("algo.") if name.startswith("algo.") else f"algo.{name}"
            if name != key or earlier not in settings:  # `lr` beside `algo.lr` is refused later
                given.pop(earlier, None)
            given[name] = own_value
    return given


def take_only_values(given: dict[str, Any], table: Mapping[str, Any], cls: type[Algorithm]) -> None:
    """Removes the switches that have one position here, and refuses another."""
    for key, (only, nearest) in table.items():
        require(
            key in cls.__dataclass_fields__ or given.pop(key, only) == only,
            f"{key} can only be {only} here, and no setting gives that experiment; nearest: {nearest}",
        )


def take_target_rule(settings: dict[str, Any]) -> float | None:
    """Removes EPyMARL's one key for hard and soft target updates, and returns its value."""
    value = settings.pop(_INTERVAL_OR_TAU, settings.pop(f"algo.{_INTERVAL_OR_TAU}", None))
    return None if value is None else typed(_INTERVAL_OR_TAU, value, float)


def with_target_rule(algo: Algorithm, interval_or_tau: float) -> Algorithm:
    """Up to 1 it is a soft update's rate. Above that it counts updates, where a Q-learner counts episodes."""
    require(not isinstance(algo, PQN), f"PQN has no target network, so no {_INTERVAL_OR_TAU}")
    if not isinstance(algo, ValueBased | PPO):
        raise InputError(f"{algo.class_name} has no {_INTERVAL_OR_TAU}; nearest: target_update_interval")
    if interval_or_tau <= 1:
        interval = {} if isinstance(algo, ValueBased) else {"target_update_interval": None}
        return algo.with_settings({"target_tau": interval_or_tau} | interval)
    if isinstance(algo, PPO):
        return algo.with_settings({"target_update_interval": round(interval_or_tau)})
    episodes = max(round(interval_or_tau / algo.updates_per_episode), 1)
    return algo.with_settings({"target_update_interval": episodes, "target_tau": None})


def _is_name(value: object) -> bool:
    """As opposed to an import path, or a module."""
    return isinstance(value, str) and value.isidentifier()
