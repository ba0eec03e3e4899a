"""The loop, compiled: vmapped over seeds and sharded over devices.

Starting, collecting, learning and testing are separate programs. Each is compiled when it is first needed,
and again only if something that it depends on has changed.
"""

import concurrent.futures
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.metadata import version
from typing import Literal

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jax.stages import Compiled, Lowered, Traced

from jaxmarl.data.dataset import Dataset
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.seeds import SEEDS, SeedMesh
from jaxmarl.data.trees import PyTree, entry, stacked, with_axes, with_empty, without_empty
from jaxmarl.devices import accelerator_options
from jaxmarl.training.compilation import compiled, without_gc
from jaxmarl.training.loop import Loop, TrainState

Part = Literal["init", "collect", "absorb", "study", "test"]
_UPDATES = ("absorb", "study")  # they consume the state
COMPILER_OPTIONS: dict[str, object] = {"xla_cpu_prefer_vector_width": 512}  # AVX-512, where a CPU has it
_RUNS_ONCE = {"xla_backend_optimization_level": 0, "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}
# jaxlib 0.10 has XLA's older code generator too. It compiles sooner, and is no slower for a few games.
_OLDER_GENERATOR = {"xla_cpu_use_fusion_emitters": False} if version("jaxlib").startswith("0.10.") else {}
# In the same versions, YNNPACK's fused sums over a few agents are several times slower than XLA's own loops.
# The other schedule needs less memory. The C library maps a block of over 32 MB afresh for each call.
_FOR_UPDATES = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
_LIGHTLY_OPTIMISED = {"xla_backend_optimization_level": 1}
_FEW_GAMES, _MANY_AGENTS = 4, 8


class Program:
    """Every array but a dataset's has a leading axis of seeds, padded to fill the devices evenly."""

    def __init__(
        self,
        loop: Loop,
        seeds: Sequence[int],
        deterministic: bool = True,
        swept: Sequence[Mapping[str, float]] = (),
        devices: Sequence[jax.Device] = (),
    ) -> None:
        """`swept` holds the settings in which each seed differs from the loop's algorithm."""
        self.loop, self.seeds, self.mesh = loop, list(seeds), SeedMesh(len(seeds), devices)
        self.settings = stacked([loop.settings(own) for own in swept or [{}] * len(seeds)])
        self._deterministic = deterministic
        self._parts = dict[Part, concurrent.futures.Future[Compiled]]()

    def prepare(self, *parts: Part) -> None:
        """Traces these parts, and leaves them to compile in the background."""
        for part in parts:
            if part not in self._parts:
                with without_gc():
                    self._parts[part] = compiled(self._describe(part), functools.partial(self.lower, part))

    def executable(self, part: Part) -> Compiled:
        self.prepare(part)
        return self._parts[part].result()

    def init(self, map: int = 0) -> TrainState:
        """Each of a run's maps, by its index, has random draws of its own."""
        state = self.executable("init")(*self.mesh.spread((np.array(self.seeds, np.uint32), self.settings)))
        key, rivals = (
            self.mesh.gather(state.key) + np.uint32(map),
            stacked([self.loop.rivals] * len(self.seeds)),
        )
        return state._replace(key=self.mesh.spread(key), rivals=self.mesh.spread(rivals))

    def with_weights(self, state: TrainState, params: PyTree, t_env: np.ndarray) -> TrainState:
        """Replaces some networks' weights, their targets and the step count by those from the host."""
        learner = state.learner
        target = self.mesh.spread({name: params[name] for name in learner.target.keys() & params.keys()})
        learner = learner._replace(
            params=learner.params | self.mesh.spread(params), target=learner.target | target
        )
        return state._replace(learner=learner, t_env=self.mesh.spread(t_env))

    def lower(self, part: Part) -> Lowered:
        return self.trace(part).lower()

    def trace(self, part: Part) -> Traced:
        arguments, mesh, by_seed = self._arguments(part), self.mesh.sharding.mesh, self.mesh.sharding.spec
        axes = tuple(None if isinstance(x, Dataset) else 0 for x in arguments)
        specs = tuple(PartitionSpec() if axis is None else by_seed for axis in axes)
        shapes = tuple(
            x if axis is None else with_axes(x, drop=1) for x, axis in zip(arguments, axes, strict=True)
        )

        def one_seed(*given: PyTree) -> PyTree:
            return getattr(self.loop, part)(*with_empty(given, shapes))

        each_seed = jax.vmap(one_seed, axes, axis_name=SEEDS)
        if part == "collect" and self._plays_in_turn:
            each_seed = _in_turn(each_seed)
        each_device = jax.shard_map(
            without_batched_linalg(each_seed, self.mesh.devices[0].platform),
            mesh=mesh,
            in_specs=specs,
            out_specs=by_seed,
            check_vma=False,
        )

        def all_devices(*given: PyTree) -> PyTree:
            return each_device(*without_empty(given))

        all_devices.__name__ = part  # for profiles and the compiler's messages
        program = jax.jit(
            all_devices,
            in_shardings=tuple(NamedSharding(mesh, spec) for spec in specs),
            out_shardings=self.mesh.sharding,
            donate_argnums=0 if part in _UPDATES else (),
            compiler_options=self._options_for(part),
        )
        with self.loop.algo.precision():
            return program.trace(*arguments)

    @property
    def _plays_in_turn(self) -> bool:
        """On a CPU, one large battle is vectorised over its units, and many over the games. A few are not."""
        loop = self.loop
        is_few = loop.algo.batch_size_run == 1 and 1 < self.mesh.per_device <= _FEW_GAMES
        return is_few and not loop.for_accelerator and loop.env.spec.n_agents >= _MANY_AGENTS

    def _options_for(self, part: Part) -> dict[str, object]:
        if (platform := self.mesh.devices[0].platform) != "cpu":
            options = accelerator_options(platform, self._deterministic)
            return _RUNS_ONCE | options if part == "init" else options
        if part == "init":
            return _RUNS_ONCE | _OLDER_GENERATOR
        return cpu_options(part, self.mesh.per_device * self.loop.algo.batch_size_run)

    def _arguments(self, part: Part) -> tuple[PyTree, ...]:
        state = self.loop.shapes
        if part == "study":
            return *with_axes((state, state.updates), self.mesh.padded), with_axes(self.loop.dataset)
        arguments = {
            "init": (np.uint32(0), state.settings),
            "collect": (self.loop.players(state), state.t_env),
            "absorb": (state, *self.loop.rollout_shapes, state.diverged),
            "test": (self.loop.players(state).for_tests(),),
        }
        return with_axes(arguments[part], self.mesh.padded)

    def _describe(self, part: Part) -> Hashable:
        """All that a part's program depends on."""
        loop, algo = self.loop, self.loop.algo
        if part in ("collect", "test"):
            rollout = algo.batch_size_run, loop.rollout_size, loop.feed.steps
            code: Hashable = (
                loop.sketches.acting_fingerprint,
                rollout if part == "collect" else loop.test_nepisode,
            )
        else:
            code = loop.sketches.learning_fingerprint, algo.learns and (loop.feed.steps, loop.layout)
            sizes = loop.dataset and loop.dataset.size, loop.self_play and loop.self_play.interval
            code = code, sizes, str((loop.shapes.rivals, loop.shapes.league))
        shapes, structure = jax.tree.flatten(self._arguments(part))
        return (
            part,
            code,
            loop.for_accelerator,
            structure,
            *shapes,
            *self.mesh.devices,
            *self._options_for(part).items(),
        )


def cpu_options(part: Part, games: int) -> dict[str, object]:
    """The compiler's options for a core that plays that many games at once."""
    if part == "collect" and games <= _FEW_GAMES:
        return COMPILER_OPTIONS | _OLDER_GENERATOR | _LIGHTLY_OPTIMISED  # there is little to vectorise
    if part in _UPDATES:
        return COMPILER_OPTIONS | (_FOR_UPDATES if _OLDER_GENERATOR else {})
    return COMPILER_OPTIONS | (_LIGHTLY_OPTIMISED if part == "test" else {})  # tests are rare


def _in_turn(each_seed: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """The same function of all seeds, which goes through them one after another."""
    return lambda *arguments: jax.lax.map(lambda one: entry(each_seed(*entry(one, None)), 0), arguments)
