"""The Multi-Agent Transformer of Wen et al. (2022), as a controller.

Shapes: N agents, A actions, D features. A decoder works on M rows: all N, or one at a time. Every array may
have leading axes of steps.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.kernels.recurrent import Dense
from jaxmarl.networks.controllers import Choose, ControllerView
from jaxmarl.networks.layers import biased, normalised, scaled

_BEFORE_GELU, _ELSEWHERE = 2**0.5, 0.01  # the gains of the first weights
_FEW_AGENTS = 10  # for so few, an update sums products faster than it multiplies many tiny matrices
_PROJECTIONS = "query", "key", "value", "proj"
Result = tuple[tuple[()], Array, dict[str, Array]]  # no memory, the logits [N, A], and the values [N]


class Cache(NamedTuple):
    """An attention's keys and values, [N, D]. Only the rows of the agents that were decoded are read."""

    keys: Array
    values: Array


def _affine(layer: Dense, x: Array) -> Array:
    """All leading axes become one, since a CPU would transpose an array to sum a gradient over several."""
    return biased(x.reshape(-1, x.shape[-1]) @ layer.kernel, layer.bias).reshape(*x.shape[:-1], -1)


class _Dense(nn.Module):
    features: int
    gain: float = _ELSEWHERE
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.orthogonal(self.gain), (x.shape[-1], self.features))
        bias = jnp.zeros(self.features)
        return _affine(Dense(kernel, self.param("bias", lambda _: bias) if self.use_bias else bias), x)


class _LayerNorm(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        return biased(scaled(normalised(x.reshape(-1, x.shape[-1])), weight), bias).reshape(x.shape)


def _gelu_layer(x: Array, width: int, name: str, use_bias: bool = True) -> Array:
    return nn.gelu(_Dense(width, _BEFORE_GELU, use_bias, name=name)(x), approximate=False)


class Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(
        self, asking: Array, source: Array, rows: Array | None = None, cache: Cache | None = None
    ) -> tuple[Array, Cache]:
        """With `rows`, int[M], each row sees only itself and those before it, which may be in a `cache`."""
        query, key, value, proj = (_Dense(asking.shape[-1], name=name) for name in _PROJECTIONS)
        if self.heads > 1 or self.is_initializing():
            mixed, known = _attend(query(asking), Cache(key(source), value(source)), self.heads, rows, cache)
            return proj(mixed), known
        # With one head, each pair of layers is one layer. The keys' bias is the same for all, and cancels.
        q, k, v, o = (Dense(**self.variables["params"][name]) for name in _PROJECTIONS)
        queries = _affine(Dense(q.kernel @ k.kernel.T, q.bias @ k.kernel.T), asking)
        mixed, known = _attend(queries, Cache(source, source), 1, rows, cache)
        return _affine(Dense(v.kernel @ o.kernel, v.bias @ o.kernel + o.bias), mixed), known


def _attend(
    queries: Array, known: Cache, heads: int, rows: Array | None, cache: Cache | None
) -> tuple[Array, Cache]:
    """softmax(q kᵀ / √d) v for each head, side by side: [M, D]."""
    if cache is not None and rows is not None:
        is_new = jnp.arange(len(cache.keys))[:, None] == rows
        known = jax.tree.map(lambda new, old: jnp.where(is_new, new, old), known, cache)
    q, k, v = (x.reshape(*x.shape[:-1], heads, -1) for x in (queries, *known))
    as_sums = k.ndim > 3 and k.shape[-3] <= _FEW_AGENTS
    if as_sums:
        scores = (q[..., :, None, :, :] * k[..., None, :, :, :]).sum(-1)
    else:
        scores = jnp.einsum("...mhd,...nhd->...mnh", q, k)
    if rows is not None:
        scores = jnp.where((jnp.arange(k.shape[-3]) <= rows[:, None])[..., None], scores, -jnp.inf)
    weights = nn.softmax(scores * k.shape[-1] ** -0.5, axis=-2)
    if as_sums:
        mixed = (weights[..., None] * v[..., None, :, :, :]).sum(-3)
    else:
        mixed = jnp.einsum("...mnh,...nhd->...mhd", weights, v)
    return mixed.reshape(queries.shape), known


class FeedForward(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        return _Dense(x.shape[-1], name="fc2")(_gelu_layer(x, x.shape[-1], "fc1"))


class Head(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return _Dense(self.outputs, name="fc2")(_LayerNorm(name="norm")(_gelu_layer(x, x.shape[-1], "fc1")))


class Encoder(nn.Module):
    """Every agent attends to all the others. It is also the critic."""

    width: int
    blocks: int
    heads: int

    @nn.compact
    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        """The encoding [N, D], and the values [N]."""
        x = _gelu_layer(_LayerNorm(name="input_norm")(inputs), self.width, "embed")
        x = _LayerNorm(name="embed_norm")(x)
        for k in range(self.blocks):
            x = _LayerNorm(name=f"block{k}_norm1")(
                x + Attention(self.heads, name=f"block{k}_attention")(x, x)[0]
            )
            x = _LayerNorm(name=f"block{k}_norm2")(x + FeedForward(name=f"block{k}_mlp")(x))
        return x, Head(1, name="head")(x)[..., 0]


class Decoder(nn.Module):
    blocks: int
    heads: int

    @nn.compact
    def __call__(
        self, encoding: Array, tokens: Array, rows: Array, caches: list[Cache] | None = None
    ) -> tuple[Array, list[Cache]]:
        """The logits [M, A] of some `rows`, from their `encoding` [M, D] and one-hot `tokens` [M, A + 1]."""
        x = _LayerNorm(name="embed_norm")(_gelu_layer(tokens, encoding.shape[-1], "embed", use_bias=False))
        filled: list[Cache] = []
        for k in range(self.blocks):
            for layer in (1, 2):  # the second is asked by the encoding, and adds to that
                asking, cache = x if layer == 1 else encoding, caches[len(filled)] if caches else None
                attended, cache = Attention(self.heads, name=f"block{k}_attention{layer}")(
                    asking, x, rows, cache
                )
                x = _LayerNorm(name=f"block{k}_norm{layer}")(asking + attended)
                filled.append(cache)
            x = _LayerNorm(name=f"block{k}_norm3")(x + FeedForward(name=f"block{k}_mlp")(x))
        return Head(tokens.shape[-1] - 1, name="head")(x), filled


class Transformer(nn.Module):
    """Each agent's token is the action of the agent before it."""

    takes_many_steps = True
    width: int = 64
    blocks: int = 1
    heads: int = 1

    def setup(self) -> None:
        self.encoder = Encoder(self.width, self.blocks, self.heads)
        self.decoder = Decoder(self.blocks, self.heads)

    def __call__(self, hidden: tuple[()], view: ControllerView, choose: Choose) -> Result:
        """Decodes one agent after another."""
        n, n_actions = view.avail_actions.shape
        if self.is_initializing():
            return self.with_actions(hidden, view, jnp.zeros(n, int))
        encoding, values = self.encoder(view.inputs)
        decoder, weights = self.decoder.unbind()
        decode: Callable[..., Any] = partial(decoder.apply, weights)

        def next_agent(
            carry: tuple[Array, list[Cache]], agent: Array
        ) -> tuple[tuple[Array, list[Cache]], Array]:
            previous_action, caches = carry
            token = jax.nn.one_hot(previous_action[None] + 1, n_actions + 1)
            logits, caches = decode(encoding[agent][None], token, agent[None], caches)
            return (choose(logits[0], agent).astype(jnp.int32), caches), logits[0]

        empty = [Cache(*jnp.zeros((2, n, self.width)))] * (2 * self.blocks)
        return hidden, jax.lax.scan(next_agent, (jnp.int32(-1), empty), jnp.arange(n))[1], {"value": values}

    def with_actions(self, hidden: tuple[()], view: ControllerView, actions: Array) -> Result:
        """The same logits in one pass, where the actions are known."""
        n, n_actions = view.avail_actions.shape[-2:]
        encoding, values = self.encoder(view.inputs)
        tokens = jax.nn.one_hot(jnp.roll(actions + 1, 1, -1).at[..., 0].set(0), n_actions + 1)
        return hidden, self.decoder(encoding, tokens, jnp.arange(n))[0], {"value": values}


class Actor(nn.Module):
    width: int
    n_actions: int

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        x = _LayerNorm(name="input_norm")(inputs)
        for k in (1, 2):
            x = _LayerNorm(name=f"norm{k}")(_gelu_layer(x, self.width, f"fc{k}"))
        return _Dense(self.n_actions, name="fc3")(x)


class DecentralisedTransformer(nn.Module):
    """MAT-Dec. The encoder gives only the values, and each agent acts on its own inputs."""

    is_centralised = False
    takes_many_steps = True
    width: int = 64
    blocks: int = 1
    heads: int = 1
    share_actor: bool = True

    def __call__(self, hidden: tuple[()], view: ControllerView, choose: Choose) -> Result:
        return self.with_actions(hidden, view, view.last_actions)

    @nn.compact
    def with_actions(self, hidden: tuple[()], view: ControllerView, actions: Array) -> Result:
        """No action is read."""
        values = Encoder(self.width, self.blocks, self.heads, name="encoder")(view.inputs)[1]
        actor = (
            Actor
            if self.share_actor
            else nn.vmap(Actor, {"params": 0}, {"params": True}, in_axes=-2, out_axes=-2)
        )
        return (
            hidden,
            actor(self.width, view.avail_actions.shape[-1], name="actor")(view.inputs),
            {"value": values},
        )
