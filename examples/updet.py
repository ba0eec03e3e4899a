"""An entity transformer in the manner of UPDeT (Hu et al., 2021, arXiv:2101.08001).

    tokens = Transformer(itself, its memory, each ally, each enemy)
    Q(no-op, stop, move) = W token_itself,    Q(attack enemy j) = w · token_j,    memory ← token_memory

No weight has a size that depends on the number of units, so the agents that were trained on one map can play
another with the same unit types. A medivac's actions heal allies, so this does not suit the MMM maps.

    python experiments/run.py map=3m algo=vdn algo.agent=examples.updet.UPDeT out=results/updet
    python experiments/evaluate.py results/updet map=8m agent=examples.updet.UPDeT
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import jaxmarl


class UPDeT(jaxmarl.EntityAgent):
    hidden_dim: int = 32
    heads: int = 2
    depth: int = 2

    @nn.compact
    def __call__(self, hidden: Array, seen: jaxmarl.Entities, n_actions: int) -> tuple[Array, Array]:
        size, n_enemies = self.hidden_dim, len(seen.enemies)
        own, allies, enemies = (nn.Dense(size)(x) for x in (seen.own, seen.allies, seen.enemies))
        tokens = jnp.vstack([own, hidden, allies, enemies])
        is_visible = jnp.concatenate([jnp.ones(2, bool), seen.ally_visible, seen.enemy_visible])

        for _ in range(self.depth):
            attended = nn.MultiHeadAttention(self.heads)(tokens, mask=is_visible[None, None])
            tokens = nn.LayerNorm()(tokens + attended)
            tokens = nn.LayerNorm()(tokens + nn.Dense(size)(nn.relu(nn.Dense(4 * size)(tokens))))

        own_values = nn.Dense(n_actions - n_enemies)(tokens[0])
        attack_values = nn.Dense(1)(tokens[-n_enemies:])[:, 0]
        return tokens[1], jnp.concatenate([own_values, attack_values])
