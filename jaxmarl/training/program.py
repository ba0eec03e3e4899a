"""The loop, compiled: vmapped over seeds and sharded over devices.

Starting, collecting, learning and testing are four programs. Each is compiled when it is first needed, and
again only if something that it depends on has changed.
"""

import concurrent.futures
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, Literal

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.stages import Compiled, Lowered, Traced

from jaxmarl.batch import SEEDS, Episodes
from jaxmarl.training.compilation import compiled, env_fingerprint, fingerprint, without_gc
from jaxmarl.training.loop import Acting, Loop, TrainState, with_axes
from jaxmarl.training.rollout import Outcomes

Part = Literal["init", "collect", "absorb", "test"]
COMPILER_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # AVX-512, where a CPU has it
_RUNS_ONCE = {"xla_backend_optimization_level": 0, "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}
# jaxlib 0.10 has XLA's older code generator too. It compiles sooner, and is no slower for a few games.
_OLDER_GENERATOR = {"xla_cpu_use_fusion_emitters": False} if version("jaxlib").startswith("0.10.") else {}
_LIGHTLY_OPTIMISED = {"xla_backend_optimization_level": 1}
_FEW_GAMES = 4
_entry = jax.jit(lambda values, index: values[index])


def devices_for(seeds: int) -> list[jax.Device]:
    """The fewest devices that are as fast as all."""
    per_device = -(-seeds // jax.local_device_count())
    return jax.local_devices()[: -(-seeds // per_device)]


class Program:
    """Every array that goes in or out has a leading axis of seeds, padded to fill the devices evenly."""

    def __init__(
        self,
        loop: Loop,
        seeds: Sequence[int],
        deterministic: bool = False,
        swept: Sequence[Mapping[str, float]] = (),
        devices: Sequence[jax.Device] = (),
    ) -> None:
        """`swept` holds the settings in which each seed differs from the loop's algorithm."""
        self.loop, self.seeds, self.devices = loop, list(seeds), list(devices or devices_for(len(seeds)))
        self.per_device = -(-len(seeds) // len(self.devices))
        settings = [loop.settings(own) for own in swept or [{}] * len(seeds)]
        self._settings = jax.tree.map(lambda *values: np.stack(values), *settings)
        self._mesh = Mesh(np.array(self.devices), ("devices",))
        self._by_seed = NamedSharding(self._mesh, PartitionSpec("devices"))
        self._options = COMPILER_OPTIONS | ({"xla_gpu_deterministic_ops": True} if deterministic else {})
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

    def init(self) -> TrainState:
        return self.executable("init")(*self.spread((np.array(self.seeds, np.uint32), self._settings)))

    def restore(self, state: TrainState, params: Any, t_env: np.ndarray) -> TrainState:
        """Replaces the weights, their targets and the step count."""
        target = self.spread({name: params[name] for name in state.learner.target})
        learner = state.learner._replace(params=self.spread(params), target=target)
        return state._replace(learner=learner, t_env=self.spread(t_env))

    def advance(self, state: TrainState, until: int, rollouts: int) -> TrainState:
        """Trains until every `t_env` has reached `until`, or for at most that many `rollouts`.

        It consumes `state`, so that the replay is updated in place. Calls are queued without waiting for
        as long as the furthest seed is sure to need them, so that the devices are never idle.
        """
        self.prepare("absorb", "collect")
        collect, absorb = self.executable("collect"), self.executable("absorb")
        deadlines = self.spread(
            np.full(len(self.seeds), until, np.int32)
        )  # the padding gets 0, and never trains
        most_steps = self.loop.algo.batch_size_run * self.loop.env.spec.episode_limit
        while rollouts:
            t_env, diverged = self.gather((state.t_env, state.diverged))
            needed = min(-((int(t_env[~diverged].min(initial=until)) - until) // most_steps), rollouts)
            if not needed:
                break
            for _ in range(needed):
                state = absorb(state, *collect(Acting.of(state), deadlines))
            rollouts -= needed
        return state

    def absorb(
        self, state: TrainState, episodes: Episodes, outcomes: Outcomes, active: np.ndarray
    ) -> TrainState:
        """Learns from episodes that were played on the host. It consumes `state` too."""
        return self.executable("absorb")(state, *self.spread((episodes, outcomes, active)))

    def test(self, state: TrainState) -> dict[str, np.ndarray]:
        return self.gather(self.executable("test")(Acting.of(state)))

    def spread(self, values: Any) -> Any:
        """Pads a pytree with one entry for each seed, and puts it on the devices."""
        padding = self.per_device * len(self.devices) - len(self.seeds)
        if padding:
            values = jax.tree.map(lambda x: np.pad(x, [(0, padding)] + [(0, 0)] * (x.ndim - 1)), values)
        return jax.device_put(values, self._by_seed, may_alias=False)

    def gather(self, values: Any) -> Any:
        """Copies a pytree to the host, without the padding."""
        return jax.tree.map(lambda x: np.array(x)[: len(self.seeds)], values)

    def gather_one(self, values: jax.Array, seed: int) -> np.ndarray:
        """Copies one seed's part of a large array, and nothing more."""
        device, index = divmod(seed, self.per_device)
        (shard,) = (s.data for s in values.addressable_shards if s.device == self.devices[device])
        return np.asarray(_entry(shard, index))

    def assemble(self, like: jax.ShapeDtypeStruct, fill: Callable[[int, np.ndarray], None]) -> jax.Array:
        """A large array, one device at a time. `fill(seed, out)` writes a seed's part over zeros."""
        shards = []
        for d, device in enumerate(self.devices):
            shard = np.zeros((self.per_device, *like.shape), like.dtype)
            for seed, out in zip(range(d * self.per_device, len(self.seeds)), shard, strict=False):
                fill(seed, out)
            shards.append(jax.device_put(shard, device, may_alias=False).block_until_ready())
        shape = (self.per_device * len(self.devices), *like.shape)
        return jax.make_array_from_single_device_arrays(shape, self._by_seed, shards)

    def lower(self, part: Part) -> Lowered:
        return self.trace(part).lower()

    def trace(self, part: Part) -> Traced:
        each_device = jax.shard_map(
            jax.vmap(getattr(self.loop, part), axis_name=SEEDS),
            mesh=self._mesh,
            in_specs=self._by_seed.spec,
            out_specs=self._by_seed.spec,
            check_vma=False,
        )
        program = jax.jit(
            each_device,
            in_shardings=self._by_seed,
            out_shardings=self._by_seed,
            donate_argnums=0 if part == "absorb" else (),
            compiler_options=self._options_for(part),
        )
        with self.loop.algo.precision():
            return program.trace(*self._arguments(part))

    def _options_for(self, part: Part) -> dict[str, Any]:
        older = _OLDER_GENERATOR if self.devices[0].platform == "cpu" else {}
        if part == "init":
            return _RUNS_ONCE | older
        if self.devices[0].platform != "cpu" or jax.config.values["jax_disable_most_optimizations"]:
            return self._options
        if part == "collect" and self.per_device * self.loop.algo.batch_size_run <= _FEW_GAMES:
            return self._options | older | _LIGHTLY_OPTIMISED  # there is little to vectorise
        return self._options | (_LIGHTLY_OPTIMISED if part == "test" else {})  # tests are rare

    def _arguments(self, part: Part) -> tuple[Any, ...]:
        state = self.loop.shapes
        arguments = {
            "init": (np.uint32(0), state.settings),
            "collect": (Acting.of(state), state.t_env),
            "absorb": (state, *self.loop.rollout_shapes, state.diverged),
            "test": (Acting.of(state),),
        }
        return with_axes(arguments[part], self.per_device * len(self.devices))

    def _describe(self, part: Part) -> Hashable:
        """All that a part's program depends on."""
        loop, algo = self.loop, self.loop.algo
        if part in ("collect", "test"):
            code: Hashable = self._acting, algo.batch_size_run if part == "collect" else loop.test_nepisode
        else:
            code = (
                self._learning,
                algo.capacity,
                algo.learns and (algo.batch_size, algo.update_ratio, loop.layout),
            )
        shapes, structure = jax.tree.flatten(self._arguments(part))
        return part, code, loop.for_accelerator, structure, *shapes, *self.devices, *self._options.items()

    @functools.cached_property
    def _acting(self) -> Hashable:
        with self.loop.algo.precision():
            return env_fingerprint(self.loop.env), fingerprint(self.loop.acting_sketch.lower())  # type: ignore[arg-type]

    @functools.cached_property
    def _learning(self) -> Hashable:
        return fingerprint(self.loop.learning_sketch.lower())
