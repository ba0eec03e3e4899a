"""What a `--config` and an `--env-config` mean together: whose they are, and their settings."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.config.forks import FORKS
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.smac.originals import with_smacv2s_defaults
from jaxmarl_envs.smac.plain_yaml import read_yaml
from jaxmarl_envs.smac.scenario_file import is_scenario_path

_PROJECTS: dict[str, dict[str, Any]] = FORKS["projects"]
_NO_SETTINGS = ("note", "map_key", "map_id", "sizes")


@dataclasses.dataclass(frozen=True)
class Pair:
    settings: dict[str, Any]
    env: dict[str, Any]  # the environment's whole entry in the table
    from_file: dict[str, Any]  # the keys of a user's own `--env-config`, which count as typed
    notes: list[str]


def pair_of(config: str | None, env_config: str | None, fork: str | None) -> Pair:
    """As in PyMARL, the algorithm's settings take precedence over the environment's."""
    require(config is not None, "PyMARL's command line needs --config too")
    require(env_config is not None, "PyMARL's command line needs --env-config too")
    assert config is not None and env_config is not None
    like, from_file = _read_file(env_config) if is_scenario_path(env_config) else (env_config, {})
    owners, hosts = _projects_with("configs", config), _projects_with("env_configs", like)
    require(
        hosts,
        f"unknown --env-config {env_config!r}; give its .yaml file, or one of {_all('env_configs')}",
    )
    require(owners or config in ALGORITHMS, f"unknown --config {config!r}; choose from {_all('configs')}")
    require(
        fork in (None, *owners),
        f"fork={fork} has no --config={config}; these do: {', '.join(owners) or 'none'}",
    )
    with_both = [name for name in owners if name in hosts]
    owner = fork or next(iter(with_both + owners), None)
    host = owner if owner in hosts else hosts[0]
    env = _PROJECTS[host]["env_configs"][like]
    algo = _PROJECTS[owner]["configs"][config] if owner else {"algo": config}
    if "nearest" in algo:
        raise InputError(
            f"--config={config} of {_title(owner)} is not built in, and no setting gives that experiment;"
            f" nearest: {algo['nearest']}, which is another one"
        )

    settings = {key: value for key, value in (env | algo).items() if key not in _NO_SETTINGS}
    from_file = {key: value for key, value in from_file.items() if key not in algo}
    notes = []
    if owner and (owner, host) != ("pymarl", "pymarl"):
        whose = f"--config={config} is that of {_title(owner)}"
        if host != owner:
            whose += f", and --env-config={like} that of {_title(host)}"
        listed = " ".join(f"{key}={from_file.get(key, value)}" for key, value in settings.items())
        notes.append(f"{whose}: {listed}")
        for other in with_both:
            if other != owner and not fork and "nearest" not in _PROJECTS[other]["configs"][config]:
                notes.append(f"for the --config={config} of {_title(other)}, add fork={other}")
    return Pair(settings, env, from_file, notes + [each["note"] for each in (algo, env) if "note" in each])


def _read_file(path: str) -> tuple[str, dict[str, Any]]:
    """The name of the configuration that a user's file is a variant of, and its keys."""
    try:
        fields = read_yaml(Path(path).expanduser().read_bytes())
        require(
            isinstance(fields, dict) and isinstance(fields.get("env_args"), dict),
            "it needs env and env_args, as PyMARL's files have. Give a scenario file as map= instead",
        )
        env, arguments = fields.pop("env", "sc2"), fields.pop("env_args")
        if "capability_config" in arguments:
            env, arguments = "sc2_gen_protoss", with_smacv2s_defaults(arguments)
            require("map_name" in arguments, "env_args.map_name is missing")
        require(_projects_with("env_configs", str(env)), f"env is {env}, which does not exist here")
    except (OSError, InputError) as error:
        raise InputError(f"--env-config={path}: {error}") from None
    keys = {str(key): value for key, value in fields.items()}
    return env, keys | {f"env_args.{key}": value for key, value in arguments.items()}


def _projects_with(kind: str, name: str) -> list[str]:
    return [project for project, table in _PROJECTS.items() if name in table[kind]]


def _title(project: str | None) -> str:
    return _PROJECTS[str(project)]["title"]


def _all(kind: str) -> str:
    names = (name for table in _PROJECTS.values() for name, x in table[kind].items() if "nearest" not in x)
    return ", ".join(dict.fromkeys(names))
