"""What determines a run's numbers besides its settings: the user's code, and what its maps and datasets hold.

`run.json` records it. Runs that differ in it are never pooled, and none is resumed as another.
"""

from collections.abc import Sequence
from typing import Any

from jaxmarl.algorithms import Algorithm
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import code_settings
from jaxmarl.config.run_config import Config
from jaxmarl_common.code_digest import DIGEST_VERSION, Rule, code_digest
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.identity import content_of

# Digests under "map", "algo", and settings such as "mixer", and an environment object's "env_args". By the
# name of a map, "dataset" holds digests, and "other_maps" the "map" and "env_args" of those after the first.
# "rivals" lists the digests of the opponents that are policies.
Identity = dict[str, Any]
OF_THE_TASKS = ("map", "env_args", "other_maps", "dataset", "rivals")


def identity_record(config: Config, envs: Sequence[AnyEnvironment]) -> dict[str, Any]:
    """For `run.json`. With the digests of version 1, a report can pool the run with older ones."""
    identity, earlier = identity_of(config, envs), identity_of(config, envs, "1")
    record = {"identity": identity, "digest_version": DIGEST_VERSION}
    if len(envs) > 1:
        names, count = [env.name for env in envs], len(config.trained_maps)
        record |= {"maps": names[:count], "test_maps": names[count:]}
    return record | {
        "version_1_digests": {key: value for key, value in earlier.items() if value != identity.get(key)}
    }


def identity_of(config: Config, envs: Sequence[AnyEnvironment], rule: Rule = "2") -> Identity:
    """An imported environment must have started. What is built in and unchanged has no entry."""
    contents = [
        _filled(content_of(env, map if isinstance(map, str) else None, rule))
        for env, map in zip(envs, config.maps, strict=True)
    ]
    others = _filled({env.name: content for env, content in zip(envs[1:], contents[1:], strict=True)})
    return (
        code_identity(config.algo, rule)
        | contents[0]
        | _filled({"other_maps": others, "rivals": [x.digest for x in config.rivals]})
    )


def on_map(identity: Identity, name: str) -> Identity:
    """With the "map" and "env_args" of one of the maps after the first."""
    common = {key: value for key, value in identity.items() if key not in ("map", "env_args")}
    return common | identity.get("other_maps", {}).get(name, {})


def _filled(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}


def code_identity(algo: Algorithm, rule: Rule) -> Identity:
    """The digests of a learner's own class, and of each setting that is code."""
    own = {} if type(algo) in PARENTS.values() else {"algo": type(algo)}
    return {key: code_digest(code, rule) for key, code in (own | code_settings(algo)).items()}
