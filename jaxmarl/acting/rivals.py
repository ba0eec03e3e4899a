"""Policies as opponents. A frozen second team makes the game of two teams an ordinary environment.

Shapes: M agents in the second team, K places in a league.
"""

import dataclasses
import functools
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.acting.actor import ActingState, Actor, Chance
from jaxmarl.acting.evaluation import require_fit
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.data.trees import Params, PyTree, entry, select
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import Step
from jaxmarl_envs.sim.env import SimEnv, SimState
from jaxmarl_envs.sim.options import SimOptions
from jaxmarl_envs.sim.two_teams import Duel
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.interface import SmacInterface

_CHOICE_DRAW, _ACTING_DRAWS = 7, 8  # folded into an episode's key


@dataclasses.dataclass(frozen=True, eq=False)
class Rival:
    """A trained policy, which acts as it did in its tests."""

    name: str
    digest: str  # of its weights, and of any code of the user's with which it acts
    algo: Algorithm
    weights: Params  # its agent's
    flags: Flags  # with which it was trained
    save: Callable[[Path], None]  # writes a run folder that holds it alone

    def __str__(self) -> str:
        return f"{self.name} {self.digest[:6]}"

    def interface_on(self, env: SmacInterface) -> SmacInterface:
        """It plays by the rules of `env`, and is shown the features that it was trained on."""
        features = {key: x for key, x in vars(self.flags).items() if "state" in key or key.startswith("obs_")}
        flags = dataclasses.replace(env.flags, **features | {"obs_blanking_bug": env.flags.obs_blanking_bug})
        interface = env if flags == env.flags else SmacInterface(env.scenario, flags)
        require_fit(interface, self.algo, self.weights, f"the weights of {self}")  # type: ignore[arg-type]
        return interface


class SelfPlay(NamedTuple):
    algo: Algorithm
    size: int  # K
    interval: int  # the steps between two entries
    script_share: float  # of the training episodes, which go to the other opponents
    test_env: SimEnv


class League(NamedTuple):
    """One seed's earlier agents. A new entry takes the place of the oldest."""

    weights: Params  # [K, ...]
    entries: Array  # int[]: ever made
    period: Array  # int[]: the latest entry's step, in whole intervals

    def with_entry(self, weights: Params, period: Array) -> "League":
        """Unchanged, unless a new period has begun."""
        is_due = period > self.period

        def written(all: Array, new: Array) -> Array:
            return all.at[jnp.where(is_due, self.entries % len(all), len(all))].set(new, mode="drop")

        return League(jax.tree.map(written, self.weights, weights), self.entries + is_due, period)

    def draw(self, key: Array, present: Params) -> Params:
        """Each entry is as likely as the present weights."""
        held = jnp.minimum(self.entries, len(jax.tree.leaves(self.weights)[0]))
        index = jax.random.randint(key, (), 0, held + 1)
        return select(index < held, entry(self.weights, index), present)


class _Memory(NamedTuple):
    key: Array  # uint32[2]
    rival: Array  # int[]: which one plays this episode, if the enemies are commanded
    hidden: tuple[PyTree, ...]  # each rival's, [M, ...]


class Rivalry(Duel):
    """Each episode draws a script or a rival. In self-play, the learner's own agent is the last rival."""

    def __init__(
        self, env: SimEnv, rivals: Sequence[Rival], has_scripts: bool, self_play: SelfPlay | None = None
    ) -> None:
        """The scripts are the opponents of `env`."""
        options = SimOptions(game_version=env.scenario.game_version, opponent=env.opponents)
        super().__init__(env.scenario, env.flags, options)
        self.scripted, self.rivals, self.self_play = env, tuple(rivals), self_play
        self._players = [(rival.algo, rival.interface_on(self.theirs)) for rival in rivals]
        scripts = len(env.opponents) * has_scripts
        self.chances = tuple(x / max(scripts + len(rivals), 1) for x in (scripts, *[1] * len(rivals)))
        names = map(str, [*rivals, *[env.provenance["opponent"]] * has_scripts])
        self.provenance = env.provenance | {"opponent": " or ".join(sorted(names))}
        if self_play:
            require(self.has_equal_armies, f"self_play needs the same army on both sides, unlike {self.name}")
            self._players.append((self_play.algo, self.theirs))
            share = self_play.script_share
            self.chances = (*(share * x for x in self.chances), 1 - share)
            self.provenance = self_play.test_env.provenance

    @property
    def weights(self) -> tuple[Params, ...]:
        return tuple(rival.weights for rival in self.rivals)

    def with_weights(self, weights: Sequence[Params], own: ActingState | None = None) -> Any:
        """The environment in which the rivals have those weights, which may be traced."""
        acting = (*(ActingState({}, {"agent": each}) for each in weights), *[own] * bool(own))
        step = functools.partial(self.step_against, acting)
        return types.SimpleNamespace(spec=self.spec, reset=self.reset, observe=self.observe, step=step)

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: Array) -> tuple[SimState, Step]:
        choice = jax.random.categorical(
            jax.random.fold_in(key, _CHOICE_DRAW), jnp.log(jnp.array(self.chances))
        )
        state = self.begin(key, commanded=choice > 0)
        hidden = tuple(Actor(algo, side.spec).initial_hidden() for algo, side in self._players)
        memory = _Memory(jax.random.key_data(jax.random.fold_in(key, _ACTING_DRAWS)), choice - 1, hidden)
        return state._replace(theirs=state.theirs._replace(memory=memory)), state.last

    def step(self, state: SimState, actions: Array) -> tuple[SimState, Step]:  # type: ignore[override]
        return self.with_weights(self.weights).step(state, actions)

    @functools.partial(jax.jit, static_argnums=0)
    def step_against(
        self, rivals: Sequence[ActingState], state: SimState, actions: Array
    ) -> tuple[SimState, Step]:
        state = self.advance(state, actions, *self.rivals_act(rivals, state))
        return state, state.last

    def rivals_act(self, rivals: Sequence[ActingState], state: SimState) -> tuple[Array, _Memory]:
        """The second team's actions, int[M], and its next memory."""
        table, memory = state.theirs.last.snapshot, state.theirs.memory
        first, second = jax.random.split(jax.random.fold_in(memory.key, table.t))
        chance, last = Chance(jax.random.uniform(first, table.last_actions.shape), second), table.last_actions
        results = [
            Actor(algo, side.spec).act(acting, hidden, side.observe(table), last.astype(int), chance, False)
            for (algo, side), acting, hidden in zip(self._players, rivals, memory.hidden, strict=True)
        ]
        hidden, actions, _ = zip(*results, strict=True)
        return jnp.stack(actions)[memory.rival], memory._replace(hidden=hidden)
