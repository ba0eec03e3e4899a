"""The values that a Q-learner has learnt on a small game."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.data.episodes import Timestep, each_timestep
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.trees import Params, entry
from jaxmarl_envs.games import StagedGame


@dataclasses.dataclass(frozen=True, repr=False)
class GameTable:
    """Each field maps the name of a stage to an array. Shapes: N agents, A actions."""

    joint: dict[str, np.ndarray]  # [A] * N: the team's value of each joint action
    agents: dict[str, np.ndarray]  # [N, A]: each agent's own values

    def __repr__(self) -> str:
        def text(values: np.ndarray) -> str:
            return np.array2string(values, formatter={"float_kind": "{:7.2f}".format})

        best = {stage: tuple(values.argmax(1).tolist()) for stage, values in self.agents.items()}
        return "\n".join(
            f"stage {stage}: greedy joint action {best[stage]}\n{text(joint)}"
            for stage, joint in self.joint.items()
        )


def learnt_table(game: StagedGame, algo: ValueBased, params: dict[str, Params]) -> GameTable:
    """IQL has no joint value, and shows the mean of the agents' own."""
    with algo.precision():
        return _table(game, algo, params)


def _table(game: StagedGame, algo: ValueBased, params: dict[str, Params]) -> GameTable:
    n, a = game.spec.n_agents, game.spec.n_actions
    actions = jnp.array(list(itertools.product(range(a), repeat=n)))
    teams = algo.teams(game.spec, training=False)
    joint, agents = {}, {}
    for index, stage in enumerate(game.stages):
        positions, last_actions = (
            jnp.array(column)[:, None] for column in zip(*game.route(index), strict=True)
        )
        keys = jnp.zeros((*positions.shape, 2), jnp.uint32)
        timesteps = Timestep(each_timestep(game.observe)(positions), last_actions, last_actions, keys)
        team = entry(teams.unroll(params, entry(teams.start, None), timesteps, PLAIN)[1], (-1, 0))
        values = jax.vmap(lambda u, team=team: algo.joint_value(params, team.with_actions(u)).mean())(actions)
        joint[stage], agents[stage] = np.array(values).reshape((a,) * n), np.array(team.all_q)
    return GameTable(joint, agents)
