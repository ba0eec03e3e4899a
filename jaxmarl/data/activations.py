"""Splits a network's gradient into a forward and a backward pass that can run in different loops."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.trees import PyTree

# (params, hidden, inputs) -> (hidden, outputs)
Network = Callable[[PyTree, PyTree, PyTree], tuple[PyTree, PyTree]]


class TwoPasses:
    """The forward pass gives the activations to store, and the backward pass takes them back.

    The backward pass is written as if it ran the network again. Each stored activation then replaces its
    new copy, and the compiler drops the work that has become unnecessary. What depends on the weights alone,
    or on the inputs alone, is cheap to compute and is never stored.

    Args:
        stores: if false, nothing is stored, and the backward pass does run the network again.
    """

    def __init__(self, network: Network, stores: bool) -> None:
        def differentiate(params: PyTree, hidden: PyTree, inputs: PyTree) -> tuple[PyTree, PyTree]:
            (leaving, outputs), pull_back = jax.vjp(lambda p, h: network(p, h, inputs), params, hidden)
            return (outputs, pull_back), leaving

        self._differentiate = jax.jit(differentiate, inline=True)
        self._stores = stores

    def forward(
        self, params: PyTree, hidden: PyTree, inputs: PyTree
    ) -> tuple[PyTree, PyTree, dict[int, Array]]:
        """The next hidden state, the outputs, and the activations."""
        (outputs, pull_back), leaving = self._differentiate(params, hidden, inputs)
        leaves = jax.tree.leaves((outputs, pull_back))
        return (
            leaving,
            outputs,
            {i: jnp.atleast_1d(leaves[i]) for i in self._stored(params, hidden, inputs).values()},
        )

    def resume(
        self, params: PyTree, hidden: PyTree, inputs: PyTree, activations: dict[int, Array]
    ) -> tuple[PyTree, Callable[..., PyTree]]:
        """The outputs of `forward`, and the function that `jax.vjp` would have given with them."""
        leaves, structure = jax.tree.flatten(self._differentiate(params, hidden, inputs)[0])
        for place, first_place in self._stored(params, hidden, inputs).items():
            leaves[place] = activations[first_place].reshape(leaves[place].shape)
        return jax.tree.unflatten(structure, leaves)

    def _stored(self, params: PyTree, hidden: PyTree, inputs: PyTree) -> dict[int, int]:
        """The places of the leaves to store, each with the first place that holds the same array."""
        if not self._stores:
            return {}
        jaxpr = self._differentiate.trace(params, hidden, inputs).jaxpr.jaxpr
        roles = ({"params"}, {"params", "inputs"}, {"inputs"})  # a hidden state depends on both
        of_leaves = [
            role for role, x in zip(roles, (params, hidden, inputs), strict=True) for _ in jax.tree.leaves(x)
        ]
        swept = [{"params"}] * (len(jaxpr.invars) - len(of_leaves))  # the network's traced fields come first
        depends = dict(zip(map(id, jaxpr.invars), swept + of_leaves, strict=True))
        for equation in jaxpr.eqns:
            sources = set().union(*(depends.get(id(x), ()) for x in equation.invars))
            depends |= dict.fromkeys(map(id, equation.outvars), sources)
        results = [id(x) for x in jaxpr.outvars[: -len(jax.tree.leaves(hidden)) or None]]
        arguments = set(map(id, jaxpr.invars))
        return {
            place: results.index(result)
            for place, result in enumerate(results)
            if len(depends.get(result, ())) == 2 and result not in arguments
        }
