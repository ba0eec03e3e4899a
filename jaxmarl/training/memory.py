"""How much memory a run needs, by the compiler's figures, and whether the machine has it."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import psutil

from jaxmarl.data.seeds import devices_for
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.devices import nvidia_cards
from jaxmarl.training import cgroups
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Part, Program
from jaxmarl_common.errors import InputError, require

_BASE = 1_000_000_000  # the compiler and the compiled program
_USABLE = 0.9  # the rest is left for fragments, for calls that are queued, and for libraries' own buffers


def pretty(size: float) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def peak_bytes(state: int, analyses: Mapping[Part, Any]) -> int:
    """On one device, which holds `state` bytes, from the `memory_analysis()` of each program."""

    def peak(part: Part, sizes: Any) -> int:
        held = {"init": 0, "absorb": max(sizes.argument_size_in_bytes, state)}.get(part, state)
        return held + sizes.temp_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes

    return max(peak(part, sizes) for part, sizes in analyses.items())


def free_bytes() -> int:
    """On each device, or, for CPU devices, in the memory that they share."""
    if not (stats := jax.local_devices()[0].memory_stats()):
        return _free_on_the_host()
    # Other processes may hold a part of what JAX means to take.
    within_reach = [stats.get("pool_bytes", 0) + card.free_bytes for card in nvidia_cards()]
    return min([stats["bytes_limit"], *within_reach]) - stats["bytes_in_use"]


def require_host_memory(what: str, needed: int) -> None:
    free = max(_free_on_the_host(), 0)
    require(
        needed <= _USABLE * free,
        f"{what} needs at least {pretty(needed)} of memory, and {pretty(free)} is free: use a part of it",
    )


def _free_on_the_host() -> int:
    return min([psutil.virtual_memory().available, *cgroups.room_in_each()]) - _BASE


def require_room(
    programs: Sequence[tuple[Loop, Sequence[Part]]], members: int, at_once: int, deterministic: bool
) -> None:
    """Compiles those parts of each map's loop, for `at_once` members. The run then finds them compiled."""
    free, is_shared, loop = max(free_bytes(), 0), jax.default_backend() == "cpu", programs[0][0]
    states = [size_in_bytes(each.shapes) if "init" in parts else 0 for each, parts in programs]
    datasets = [size_in_bytes(each.dataset) for each, _ in programs]
    room = _USABLE * free - (0 if is_shared else sum(datasets))  # the host holds them already

    def state_bytes(seeds: int) -> int:
        devices = len(devices_for(seeds))
        return math.ceil(seeds / devices) * sum(states) * (devices if is_shared else 1)

    def needed(seeds: int) -> int:
        if state_bytes(seeds) > room:  # so many would take long to compile
            return state_bytes(seeds)
        compiled = [(Program(each, range(seeds), deterministic), parts) for each, parts in programs]
        for program, parts in compiled:
            program.prepare(*parts)
        mesh, working = compiled[0][0].mesh, 0
        for (program, parts), state in zip(compiled, states, strict=True):
            analyses = {part: program.executable(part).memory_analysis() for part in parts}
            working = max(working, peak_bytes(mesh.per_device * state, analyses) - mesh.per_device * state)
        return state_bytes(seeds) + working * (len(mesh.devices) if is_shared else 1)

    if (need := needed(at_once)) > room:
        size = group_that_fits(members, at_once, room, needed)
        advice = f"use group_size={size} to run them in turn, or" if size else "use"
        raise InputError(
            f"{at_once} seeds need at least {pretty(need)} and {pretty(free)} is free: "
            f"{size} would fit with a margin; {advice} a smaller algo.{_largest_setting(loop)}"
        )


def group_that_fits(members: int, size: int, room: float, needed: Callable[[int], int]) -> int:
    """A size below `size` that fits, and makes the groups as equal as they can be. 0 if there is none."""
    while size and (need := needed(size)) > room:
        most = min(int(size * room / need), size - 1)
        size = most and math.ceil(members / math.ceil(members / most))
    return size


@contextlib.contextmanager
def advice_if_exhausted(loop: Loop, at_once: int) -> Iterator[None]:
    """The check cannot foresee what other programs take while the run goes on."""
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        fewer = f"group_size={math.ceil(at_once / 2)} or " if at_once > 1 else ""
        raise MemoryError(
            "the device ran out of memory. If another program holds some, end that one, and resume= continues"
            f" from the last checkpoint. Otherwise start again with"
            f" {fewer}a smaller algo.{_largest_setting(loop)}"
        ) from None


def _largest_setting(loop: Loop) -> str:
    return "buffer_size" if hasattr(loop.algo, "buffer_size") and not loop.dataset else "batch_size"
