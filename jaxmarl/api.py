"""Training from Python."""

import time
from typing import Any

from jaxmarl.result import Result
from jaxmarl.training.resume import configure
from jaxmarl.training.run import run
from jaxmarl_envs.errors import require


def train(map: Any = None, algo: str | None = None, *, progress: bool = True, **settings: Any) -> Result:
    """Trains `seeds` independent runs at once.

    Args:
        map: a name or file, as on the command line, or a pure environment. By default "3m".
        algo: the algorithm's name. By default "qmix".
        progress: whether to print the first line and the progress bar.
        settings: any setting of the command line, such as `seeds=8`, `t_max=200_000`, `preset="fast"`,
            `lr=1e-3`, `sweep={"lr": [3e-4, 1e-3]}`, `env_args={"reward_sparse": True}` or `resume=folder`.
            `mixer` and `agent` take Flax modules. Nothing is written unless `out` names a folder.
    """
    named = {key: value for key, value in (("map", map), ("algo", algo)) if value is not None}
    config = configure(named | settings)
    for key in ("save_model", "save_replay", "tensorboard", "wandb"):
        require(config.out or config.resume or not getattr(config, key), f"{key} needs out= to name a folder")
    return run(config, time.time(), progress)
