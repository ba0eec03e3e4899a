"""Small traces of learning and of acting, which call all of a user's code and take little time to make.

They raise its mistakes before anything is written, give the shapes of a seed's state, show which settings
have an effect, and tell whether two runs in one process can share a compiled program.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.stages import Traced

from jaxmarl.acting.actor import ActingState, Actor, Chance
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.own_classes import own_classes, own_fields, require_a_loss
from jaxmarl.algorithms.state import Clock, LearnerState, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.buffer import Buffer
from jaxmarl.data.episodes import Episodes, outcomes_of
from jaxmarl.data.feeds import Sample
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.trees import PyTree, as_arrays, described, repeated, with_axes
from jaxmarl.networks.controllers import offers_with_actions, takes_many_steps
from jaxmarl.training.compilation import env_fingerprint, fingerprint
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import AnyEnvironment, Step, first_step_shapes

KEY: PyTree = jax.ShapeDtypeStruct((2,), jnp.uint32)


@dataclasses.dataclass(frozen=True)
class Sketches:
    env: AnyEnvironment
    algo: Algorithm
    settings: Mapping[str, np.number]  # the traced ones

    @functools.cached_property
    def acting_fingerprint(self) -> Hashable:
        with self.algo.precision():
            return env_fingerprint(self.env), fingerprint(self.acting.lower())  # type: ignore[arg-type]

    @functools.cached_property
    def learning_fingerprint(self) -> Hashable:
        return fingerprint(self.learning.lower())

    def check(self, chosen: Iterable[str] = ()) -> None:
        """Refuses a learner's mistakes, and any of the `chosen` settings that its code never reads."""
        require_a_loss(self.algo)
        read = self._settings_read(self.learning) | self._settings_read(self.acting)
        for name in sorted(self.settings.keys() & set(chosen)):
            require(name in read, f"algo.{name} has no effect: {self.algo.class_name} does not use it here")
        if self.algo.overrides("explore") or self.algo.overrides("exploit"):
            Actor(self.algo, self.env.spec).check_probabilities()
        module = self.algo.controller_module
        if module is not None and offers_with_actions(module) and not takes_many_steps(module):
            Actor(self.algo, self.env.spec).check_with_actions()

    @functools.cached_property
    def learning(self) -> Traced:
        """A new learner's update on blank episodes. Its first result is (update, episodes, outcomes)."""
        spec = self.env.spec

        def sketch(settings: dict[str, Array], key: Array, step: Step, clock: Clock, count: Array) -> PyTree:
            algo = self.algo.with_settings(settings)
            timestep = (
                step.snapshot,
                jnp.full(spec.n_agents, count, jnp.int16),
                step.reward.astype(jnp.float32),
            )
            timesteps = repeated(timestep, spec.episode_limit + 1)
            episode = Episodes(*timesteps, count, step.terminated, key if algo.feed.on_policy else None)
            episodes = repeated(episode, algo.feed.batch_size)
            layout = PLAIN._replace(lanes=len(episodes.length)) if algo.has_a_lane_for_each_episode else PLAIN
            batch, first = Batch(episodes, self.env.observe, layout, key), algo.init(spec, key)
            # Without this, the online and the target weights would be one array in the trace.
            learner = jax.lax.optimization_barrier(first)
            update = Update(learner, {})
            if algo.learns:
                update = algo.update(spec, learner, batch, clock)
            fed = _feed_sketch(algo, episode, update, key, clock) if algo.learns else ()
            pretrained: PyTree = ()
            if algo.pretraining_updates:
                pretrained = LearnerState.of(algo.pretrain(learner.as_learner(spec, clock), batch))
                pretrained = pretrained, algo.pretraining_updates
            return (update, episodes, outcomes_of(step, step.reward, count, step.won)), first, fed, pretrained

        count: PyTree = np.int32(0)
        return self._traced(sketch, self.settings, KEY, self._first_step, Clock(count, count), count)

    @functools.cached_property
    def acting(self) -> Traced:
        """One step of acting, in training and in a test. It has only the weights that acting reads."""
        actor, n = Actor(self.algo, self.env.spec), self.env.spec.n_agents
        learner = self.learning.out_info[0][0].learner
        acting = ActingState.of(self.algo, self.settings, learner.params, learner.own_state, np.int32(0))

        def sketch(settings: dict[str, Array], acting: ActingState, *inputs: PyTree) -> PyTree:
            acting = acting._replace(settings=dict(settings))
            return [actor.act(acting, *inputs, training=training) for training in (False, True)]  # type: ignore[misc]

        with self.algo.precision():
            view = jax.eval_shape(self.env.observe, self._first_step.snapshot)
        hidden, chance = jax.eval_shape(actor.initial_hidden), Chance(np.zeros(n, np.float32), KEY)  # type: ignore[arg-type]
        return self._traced(sketch, acting.settings, acting, hidden, view, np.zeros(n, np.int32), chance)

    @functools.cached_property
    def _first_step(self) -> Step:
        with self.algo.precision():
            return first_step_shapes(self.env)

    def _traced(
        self, sketch: Callable[..., PyTree], settings: Mapping[str, PyTree], *others: PyTree
    ) -> Traced:
        """Turns two errors of JAX's into advice."""
        with self.algo.precision():
            try:
                return jax.jit(sketch, keep_unused=True).trace(*with_axes((dict(settings), *others)))
            except (TypeError, IndexError) as error:
                self._blame_a_traced_setting(error, sketch, settings, others)
                raise
            except ValueError as error:
                require(
                    "reverse-mode" not in str(error).lower(),
                    "jax.grad cannot go through a loop of variable length, such as batch.map_transitions:"
                    f" put the loss in batch_loss, or take the gradient on batch.padded() ({error})",
                )
                raise

    def _blame_a_traced_setting(
        self, error: Exception, sketch: Callable[..., PyTree], settings: Mapping[str, PyTree], others: PyTree
    ) -> None:
        """Raises if tracing succeeds with one setting held fixed."""
        cls = type(self.algo)
        for name in (name for name in settings if "." in name or own_classes(cls)):
            fixed = {other: value for other, value in settings.items() if other != name}
            try:
                jax.eval_shape(sketch, *with_axes((fixed, *others)))
            except (TypeError, IndexError):
                continue
            advice = "use jnp.where in place of `if`"
            if "." in name:
                advice += ", or give each value its own run"
            if name in own_fields(cls):
                advice += ", or leave out sweep=True"
            raise InputError(
                f"{name} is traced so that it can be swept, but the code needs a Python number:"
                f" {advice} ({str(error).splitlines()[0]})"
            ) from error

    def _settings_read(self, sketch: Traced) -> set[str]:
        """Those on which any result depends. They are the first arguments, in the order of their names."""
        program = sketch.jaxpr.jaxpr
        needed = set(map(id, program.outvars))
        for equation in reversed(program.eqns):
            if needed.intersection(map(id, equation.outvars)):
                needed.update(map(id, equation.invars))
        names = sorted(sketch.args_info[0][0])
        return {name for name, x in zip(names, program.invars, strict=False) if id(x) in needed}


def _feed_sketch(algo: Algorithm, episode: Episodes, update: Update, key: Array, clock: Clock) -> PyTree:
    """Calls each method of the feed, and refuses results of the wrong shape."""
    feed, name = algo.feed, type(algo.feed).__name__
    first = as_arrays(feed.init())
    buffer = Buffer(repeated(episode, feed.capacity), clock.episode, jax.lax.optimization_barrier(first))
    sample = feed.draw(buffer, key, clock.t_env)
    require(
        isinstance(sample, Sample)
        and {jnp.shape(x) for x in jax.tree.leaves(sample)} == {(feed.batch_size,)},
        f"{name}.draw must return a Sample of {feed.batch_size} episodes",
    )
    states = {
        "add": feed.add(buffer, buffer.places(feed.rollout_size(algo.batch_size_run))),
        "learnt": feed.learnt(buffer, sample, update.stats, update.errors),
    }
    for method, state in states.items():
        got, wanted = described(as_arrays(state)), described(first)
        require(got == wanted, f"{name}.{method} must return {wanted} as init does, not {got}")
    return first, sample, states, feed.due(clock.episode, episode.length)
