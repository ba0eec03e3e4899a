"""The built-in mixers: from the agents' values, `q` [N], to the team's."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.networks.layers import MLP, dense
from jaxmarl.networks.mixing import Team


class Independent(nn.Module):
    """IQL (Tan, 1993): no mixing. Each agent's value is trained on the team's reward."""

    def __call__(self, q: Array, team: Team) -> Array:
        return q


class VDN(nn.Module):
    """The sum (Sunehag et al., 2018)."""

    def __call__(self, q: Array, team: Team) -> Array:
        return q.sum()


class QMIX(nn.Module):
    """elu(q |W1(s)| + b1(s)) · |w2(s)| + V(s) (Rashid et al., 2018)."""

    mixing_embed_dim: int = 32
    hypernet_layers: int = 2
    hypernet_embed: int = 64

    @nn.compact
    def __call__(self, q: Array, team: Team) -> Array:
        width, state = self.mixing_embed_dim, team.state

        def weights(size: int, name: str) -> Array:
            if self.hypernet_layers == 1:
                return abs(dense(state, size, name))
            return abs(MLP((self.hypernet_embed, size), name=name)(state))

        w1 = weights(len(q) * width, "hyper_w_1").reshape(len(q), width)
        hidden = nn.elu((q[:, None] * w1).sum(0) + dense(state, width, "hyper_b_1"))
        return (hidden * weights(width, "hyper_w_final")).sum() + MLP((width, 1), name="V")(state)[0]


class QPLEX(nn.Module):
    """Σ (w Q + b) + Σ (λ - 1) · sg(w (Q - max Q)), the duplex duelling mixer (Wang et al., 2021)."""

    hypernet_embed: int = 64
    adv_hypernet_embed: int = 64
    num_kernel: int = 4

    @nn.compact
    def __call__(self, q: Array, team: Team) -> Array:
        n, state = len(q), team.state
        w = abs(MLP((self.hypernet_embed, n), name="hyper_w_final")(state)) + 1e-10
        b = MLP((self.hypernet_embed, n), name="V")(state)
        best = jnp.where(team.avail_actions, team.all_q, -jnp.inf).max(-1)
        joint = jnp.concatenate([state, jax.nn.one_hot(team.actions, team.all_q.shape[-1]).ravel()])

        def head(part: str, k: int, size: int, x: Array) -> Array:
            return MLP((self.adv_hypernet_embed, size), name=f"si_weight.{part}_extractors.{k}")(x)

        importance = sum(
            (abs(head("key", k, 1, state)) + 1e-10)
            * nn.sigmoid(head("agents", k, n, state))
            * nn.sigmoid(head("action", k, n, joint))
            for k in range(self.num_kernel)
        )
        return (w * q + b + (importance - 1) * jax.lax.stop_gradient(w * (q - best))).sum()


class Unconstrained(nn.Module):
    """Weighted QMIX's Q*: a network of the state and the agents' values, free of monotonicity."""

    width: int = 256

    @nn.compact
    def __call__(self, q: Array, team: Team) -> Array:
        advantage = MLP((self.width,) * 3 + (1,), name="net")(jnp.concatenate([team.state, q]))
        return (advantage + MLP((self.width, 1), name="V")(team.state))[0]
