"""The kernel that this processor runs gives what the Flax modules give, and checks its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl.kernels import libraries
from tests.forms import kernel
from tests.kernels.cases import assert_same, by_the_definition, by_the_kernel, drawn_case, with_obs
from tests.marks import slow_except


@pytest.mark.parametrize("seed", slow_except([3, 4], range(28)))
def test_values_and_gradients(seed):
    case = drawn_case(seed)
    assert_same(by_the_kernel(case, kernel()), by_the_definition(case))


@pytest.mark.parametrize("where", ["obs", "first layer", "last layer"])
@pytest.mark.parametrize("seed", slow_except([], [5, 10]))
def test_nan_reaches_the_same_values_and_the_gradient(seed, where):
    case = drawn_case(seed)
    if where == "obs":
        obs = case.timesteps.view.obs.copy()
        obs[0, 0, 0, -1] = np.nan
        case = with_obs(case, obs)
    else:
        case.params["fc1" if where == "first layer" else "out" if seed % 2 else "fc2"]["kernel"].flat[0] = (
            np.nan
        )
    ours, theirs = by_the_kernel(case, kernel()), by_the_definition(case)
    assert np.isnan(theirs["results"][1]).any()
    assert_same(ours["results"], theirs["results"])
    # Zero times NaN is skipped, so fewer of the gradient's entries are NaN. One is enough to stop a seed.
    assert any(np.isnan(x).any() for x in jax.tree.leaves(ours["grads"]))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "scale", "offset"), [(4, 1e4, 0), (5, 1, 100), (5, 1e-4, 0)])
def test_inputs_of_any_magnitude(seed, scale, offset):
    case = drawn_case(seed)
    case = with_obs(case, scale * case.timesteps.view.obs + offset)
    ours, theirs = by_the_kernel(case, kernel())["results"], by_the_definition(case)["results"]
    jax.tree.map(
        lambda x, y: np.testing.assert_allclose(x, y, atol=2e-2 if scale > 1 else 1e-3), ours, theirs
    )


def forward_call():
    """2 steps of 3 sequences, with 4 observed and 2 one-hot inputs, 16 hidden units and 5 outputs."""
    arguments = {
        "is_first": jnp.zeros((2, 3), bool),
        "obs": jnp.zeros((2, 3, 4)),
        "one_hots": jnp.full((2, 3, 1), 5),
        "start": jnp.zeros((3, 16)),
        "form": jnp.array([1, 0, 0, 0]),
    }
    for name, shape in {"first": (6, 16), "ih": (16, 48), "hh": (16, 48), "head": (16, 5)}.items():
        arguments |= {name: jnp.zeros(shape), f"{name}_bias": jnp.ones(shape[1])}
    return arguments, {"states": (2, 3, 16), "outputs": (2, 3, 5), "tape": (2, 3, 96)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"obs": jnp.zeros((2, 4, 4))}, "obs has the wrong shape"),
        ({"obs": jnp.zeros((2, 3, 4), int)}, "obs has the wrong type"),
        ({"obs": jnp.zeros((2, 3, 7))}, "the first layer has too few inputs"),
        ({"start": jnp.zeros(3)}, "start has the wrong shape"),
        ({"form": jnp.array([2, 0, 0, 0])}, "kernel has the wrong shape"),
        ({"form": jnp.array([-1, 0, 0, 0])}, "no layer before the GRU"),
        ({"hh": jnp.zeros((16, 47))}, "kernel has the wrong shape"),
        ({"head_bias": jnp.zeros(4)}, "bias has the wrong shape"),
        ({"spare": jnp.zeros(1)}, "too many arrays"),
        ({"outputs": (2, 3, 4)}, "outputs has the wrong shape"),
        ({"tape": (1, 3, 96)}, "tape has the wrong shape"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(change, message):
    def call(change):
        arguments, shapes = forward_call()
        (shapes if change.keys() <= shapes.keys() else arguments).update(change)
        results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes.values()]
        return np.asarray(libraries.call(kernel(), "agent_forward", results, *arguments.values())[1])

    assert (call({}) == 1).all()
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message):
        call(change)
