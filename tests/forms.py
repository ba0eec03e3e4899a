"""The forms that an update takes on different machines. All of them must compute the same."""

import jax

from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import SEEDS
from jaxmarl.data.trees import entry
from jaxmarl.kernels import choice


def kernel():
    """This processor's instruction set. The tests fail, and are not skipped, where the kernel is missing."""
    chosen = choice.for_this_processor()
    assert chosen.instruction_set, chosen.reason
    return chosen.instruction_set


def layout_of(form, lanes, timesteps):
    """For episodes of up to that many timesteps. Blocks of 3 rows end in the middle of them."""
    if form == "accelerator":
        return Layout(lanes, 3, keeps_activations=True, all_seeds_at_once=True)
    if form == "jax-rows":
        return Layout(lanes, 1, keeps_activations=False, all_seeds_at_once=False)
    if form == "jax-parts":
        return Layout(2, timesteps, True, False, whole_episodes=True)
    if form == "kernel-lanes":
        return Layout(lanes, 3, True, False, kernel=kernel())
    assert form == "kernel-parts"
    return Layout(1, 2 * timesteps + 1, True, False, whole_episodes=True, kernel=kernel())


def as_one_seed(function, *arguments):
    """Compiles and calls a function that needs the seeds' axis, and gives NumPy arrays without that axis."""
    return entry(
        jax.device_get(jax.jit(jax.vmap(function, None, axis_name=SEEDS, axis_size=1))(*arguments)), 0
    )
