"""Tables of how trained policies do against each other, and with each other. Shapes: P policies, N agents."""

import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.acting.actor import ActingState, Actor
from jaxmarl.acting.rivals import Rival, Rivalry
from jaxmarl.acting.rollout import play
from jaxmarl.api.policy import Policy
from jaxmarl.data.episodes import INVALID
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.seeds import SEEDS
from jaxmarl.data.trees import Params, PyTree
from jaxmarl.devices import accelerator_options
from jaxmarl.storage.metrics import wilson_interval
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.sim.options import SimOptions

if TYPE_CHECKING:
    import pandas

Policies: TypeAlias = Sequence[Policy] | Mapping[str, Policy]
# From the row's and the column's weights to what `play` takes: an environment, an actor and its state.
Match = Callable[[Params, Params], tuple[Any, Any, Any]]


def versus(
    policies: Policies, episodes: int = 64, seed: int = 0, *, intervals: bool = False
) -> "pandas.DataFrame":
    """Lets each policy fight each, on the first one's map.

    Args:
        policies: a list, or a dict by the names to show.
        episodes: for each pair. The row plays the map's first team, and the column the second.
        seed: decides which episodes are played.
        intervals: whether to give Wilson's 95% intervals too, as the tables "win_rate", "low" and "high".

    Returns:
        How often the row beats the column. Nobody wins an episode that reaches the time limit.
    """

    def match(env: SimEnv, row: Rival, column: Rival) -> Match:
        ours = row.interface_on(env)
        options = SimOptions(game_version=env.scenario.game_version)
        rivalry = Rivalry(SimEnv(ours.scenario, ours.flags, options), [column], has_scripts=False)
        return lambda own, other: (rivalry.with_weights([other]), Actor(row.algo, ours.spec), _acting(own))

    return _table(match, policies, episodes, seed, intervals)


def cross_play(
    policies: Policies, episodes: int = 64, seed: int = 0, *, intervals: bool = False
) -> "pandas.DataFrame":
    """Lets the agents of each two policies play as one team, on the first policy's map and against its enemy.

    The first half of the team, rounded up, is the row's, and the rest the column's. The arguments are those
    of `versus`.

    Returns:
        Each team's win rate. The diagonal has that of each policy by itself.
    """

    def match(env: SimEnv, row: Rival, column: Rival) -> Match:
        sides = [each.interface_on(env) for each in (row, column)]
        actors = [Actor(each.algo, side.spec) for each, side in zip((row, column), sides, strict=True)]
        n = env.spec.n_agents

        def act(states: PyTree, hidden: PyTree, views: PyTree, *rest: Any) -> tuple[PyTree, Array, Array]:
            """Each policy acts for the whole team, and learns which actions were played."""
            own = zip(actors, states, hidden, views, strict=True)
            hidden, actions, is_invalid = zip(*(actor.act(*x, *rest) for actor, *x in own), strict=True)
            return (
                hidden,
                jnp.where(np.arange(n) < n / 2, actions[0], actions[1]),
                is_invalid[0] | is_invalid[1],
            )

        team = types.SimpleNamespace(
            act=act, initial_hidden=lambda: tuple(x.initial_hidden() for x in actors)
        )
        game = types.SimpleNamespace(spec=env.spec, reset=env.reset, step=env.step)
        game.observe = lambda snapshot: [side.observe(snapshot) for side in sides]
        return lambda *weights: (game, team, [_acting(each) for each in weights])

    return _table(match, policies, episodes, seed, intervals)


def _table(
    match: Callable[[SimEnv, Rival, Rival], Match],
    policies: Policies,
    episodes: int,
    seed: int,
    intervals: bool,
) -> "pandas.DataFrame":
    import pandas

    episodes, seed = typed("episodes", episodes, int), typed("the seed", seed, int)
    require(episodes >= 1, f"episodes must be at least 1, not {episodes}")
    named = _named(policies)
    env, rivals = next(iter(named.values())).env, [policy.as_rival() for policy in named.values()]
    require(isinstance(env, SimEnv), "these tables need policies that play a SMAC map on the simulator")
    assert isinstance(env, SimEnv)
    # Policies that differ only in their weights share a program.
    kinds = [(rival.algo, rival.flags, jax.tree.map(np.shape, rival.weights)) for rival in rivals]

    @functools.cache
    def program(row: int, column: int) -> Callable[..., PyTree]:
        setting = match(env, rivals[row], rivals[column])

        def outcomes(weights: tuple[Params, Params], key: Array) -> PyTree:
            return play(*setting(*weights), key, episodes, False)[1]

        once = jax.vmap(outcomes, (None, 0), axis_name=SEEDS)
        platform = jax.default_backend()
        return jax.jit(without_batched_linalg(once, platform), compiler_options=accelerator_options(platform))

    wins, firsts = np.zeros((len(rivals),) * 2, int), [kinds.index(kind) for kind in kinds]
    for i, j in np.ndindex(wins.shape):
        played = program(firsts[i], firsts[j])(
            (rivals[i].weights, rivals[j].weights), jax.random.PRNGKey(seed)[None]
        )
        Actor(rivals[i].algo, env.spec).require_valid(played[INVALID])
        wins[i, j] = played["battle_won"].sum()
    low, high = np.vectorize(wilson_interval)(wins, episodes)
    tables = {"win_rate": wins / episodes, "low": low, "high": high}
    frames = {name: pandas.DataFrame(values, list(named), list(named)) for name, values in tables.items()}
    return pandas.concat(frames, axis=1) if intervals else frames["win_rate"]


def _named(policies: Policies) -> dict[str, Policy]:
    each = list(policies.values()) if isinstance(policies, Mapping) else policies
    require(
        isinstance(each, Sequence) and each and all(isinstance(policy, Policy) for policy in each),
        "give a list or a dict of policies, such as result.policy() and jaxmarl.load(folder).policy(seed)",
    )
    names = list(policies) if isinstance(policies, Mapping) else [policy.name for policy in each]
    unique = [f"{name} #{index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]
    return dict(zip(unique, each, strict=True))  # type: ignore[arg-type]


def _acting(weights: Params) -> ActingState:
    return ActingState({}, {"agent": weights})
