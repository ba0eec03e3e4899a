"""A run's maps, each with its loop, its dataset and its pool of games."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import jax

from jaxmarl.acting.pool_launch import open_pool
from jaxmarl.algorithms.optimisers import by_network
from jaxmarl.config.run_config import Config
from jaxmarl.config.tasks import IN_MEMORY
from jaxmarl.data.dataset import Dataset
from jaxmarl.networks.entities import EntityAgent
from jaxmarl.storage.datasets import load_dataset
from jaxmarl.training.compilation import without_gc
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Part
from jaxmarl.training.rotation import Shared
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
from jaxmarl_envs.pool.pool import Pool


class Task(NamedTuple):
    loop: Loop
    pool: Pool | None
    is_trained: bool

    def parts(self, trains: bool) -> list[Part]:
        """The programs that a run calls. Each compiles while the next is traced."""
        testing: list[Part] = [] if self.pool else ["test"]
        training: list[Part] = ["absorb"] if self.pool else ["absorb", "collect"]
        if self.loop.dataset:
            training = ["study"]
        return [*testing, *training * trains, "init"] if self.is_trained else testing


def open_pools(
    config: Config, envs: Sequence[AnyEnvironment], launches: int, stack: contextlib.ExitStack
) -> list[Pool | None]:
    size, entropy = len(config.groups[0]), [config.seed, launches]
    games = size * config.algo.batch_size_run
    return [
        stack.enter_context(open_pool(env, config.pool, games, entropy + [index] * bool(index), size))
        if isinstance(env, HostEnvironment)
        else None
        for index, env in enumerate(envs)
    ]


def load_datasets(config: Config, envs: Sequence[AnyEnvironment]) -> dict[str, Dataset]:
    """By the names of the trained maps."""
    datasets = {}
    for source, env in zip(config.dataset, envs, strict=False):
        require(source != IN_MEMORY, "this run needs dataset=, which was episodes in memory")
        dataset = datasets[env.name] = load_dataset(source, env)
        size = config.algo.feed.on_dataset(dataset.size).batch_size
        require(
            size <= dataset.size, f"algo.batch_size ({size}) exceeds the dataset's {dataset.size} episodes"
        )
    return datasets


def checked_tasks(
    config: Config, envs: Sequence[AnyEnvironment], pools: Sequence[Pool | None], datasets: dict[str, Dataset]
) -> list[Task]:
    """The trained ones come first. A user's code is traced here, so that its mistakes are refused."""
    algo, swept, tasks = config.algo, tuple(config.members[0].settings), list[Task]()
    if config.other_maps:  # so that a network's optimiser state can go from map to map with it
        algo = algo.with_settings({"optimizer": by_network(algo.optimizer)})
    for env, pool in zip(envs, pools, strict=True):
        dataset = datasets.get(env.name)
        loop = Loop(
            env, algo, config.test_nepisode, swept=swept, cpu_kernels=config.cpu_kernels, dataset=dataset
        )
        with without_gc():
            loop.sketches.check(config.chosen)
        if tasks:
            _require_one_agent(tasks[0].loop, loop)
        tasks.append(Task(loop, pool, len(tasks) < len(config.trained_maps)))
    return tasks


def trained_loops(tasks: Sequence[Task]) -> list[Loop]:
    return [task.loop for task in tasks if task.is_trained]


def _require_one_agent(first: Loop, other: Loop) -> None:
    algo, advice = first.algo, "use agent=updet, or an EntityAgent of your own"
    if isinstance(algo.agent, EntityAgent):
        advice = "the maps must be of one family, whose units have the same features"
        advice += ", and no weight may depend on the number of units"
    if not algo.share_weights:
        advice = "several maps need share_weights=true, and an agent such as agent=updet"
    if algo.controller_module is not None:
        advice = "a controller's weights must not depend on the numbers of agents, actions and features"
    require(
        "agent" in Shared.of([first, other]).networks or not jax.tree.leaves(first.shapes.learner.params),
        f"the agent's weights cannot fit both {first.env.name} and {other.env.name}: {advice}",
    )
