"""What determines a run's numbers besides its settings: the user's code, and the content of its map.

`run.json` records it. Runs that differ in it are never pooled, and none is resumed as another.
"""

from typing import Any

from jaxmarl.algorithms import Algorithm
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import code_settings
from jaxmarl.config.run_config import Config
from jaxmarl_common.code_digest import DIGEST_VERSION, Rule, code_digest
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.identity import content_of

# Digests under "map", "algo", and settings such as "mixer", and an environment object's "env_args".
Identity = dict[str, Any]


def identity_record(config: Config, env: AnyEnvironment) -> dict[str, Any]:
    """For `run.json`. With the digests of version 1, a report can pool the run with older ones."""
    identity, earlier = identity_of(config, env), identity_of(config, env, "1")
    record = {"identity": identity, "digest_version": DIGEST_VERSION}
    return record | {
        "version_1_digests": {key: value for key, value in earlier.items() if value != identity.get(key)}
    }


def identity_of(config: Config, env: AnyEnvironment, rule: Rule = "2") -> Identity:
    """An imported environment must have started. What is built in and unchanged has no entry."""
    content = content_of(env, config.map if isinstance(config.map, str) else None, rule)
    return code_identity(config.algo, rule) | {key: value for key, value in content.items() if value}


def code_identity(algo: Algorithm, rule: Rule) -> Identity:
    """The digests of a learner's own class, and of each setting that is code."""
    own = {} if type(algo) in PARENTS.values() else {"algo": type(algo)}
    return {key: code_digest(code, rule) for key, code in (own | code_settings(algo)).items()}
