"""Training from Python."""

import time
from typing import Any

from jaxmarl.config import resolve
from jaxmarl.result import Result
from jaxmarl.training.run import run
from jaxmarl_envs.errors import require


def train(map: Any = "3m", algo: str = "qmix", *, progress: bool = True, **settings: Any) -> Result:
    """Trains `seeds` independent runs at once.

    Args:
        map: a SMAC map, a scenario file, "matrix", "two_step", or an environment from `jaxmarl_envs.make`.
        algo: the algorithm's name.
        progress: whether to print the first line and the progress bar.
        settings: any setting of the command line, such as `seeds=8`, `t_max=200_000`, `preset="fast"`,
            `lr=1e-3` or `env_args={"reward_sparse": True}`. `mixer` and `agent` take Flax modules.
            Nothing is written unless `out` names a folder.
    """
    config = resolve({"map": map, "algo": algo, **settings})
    require(
        config.out or not (config.save_model or config.save_replay),
        "save_model and save_replay need out= to name a folder",
    )
    return run(config, time.time(), progress)
