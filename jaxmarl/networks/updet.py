"""An agent whose weights fit armies of any size. Shapes: N agents, M enemies, A actions, H hidden units."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmarl.networks.entities import Entities, EntityAgent
from jaxmarl.networks.layers import MLP, LayerNorm, dense
from jaxmarl_common.errors import require

_HIDDEN_FROM_SIGHT = -1e9


class UPDeT(EntityAgent):
    """A transformer over the agent, its memory, each enemy and each ally (Hu et al., 2021).

    The agent's own token gives the values of stopping and moving, and each other unit's token the value of
    attacking or healing that unit. The memory's token is the recurrent state. `agent=updet` chooses it.

    Attributes:
        hidden_dim: H, the width of a token.
        heads: of each attention layer.
        depth: the number of transformer blocks.
    """

    hidden_dim: int = 32
    heads: int = 1
    depth: int = 1

    @nn.compact
    def __call__(self, hidden: Array, seen: Entities, n_actions: int) -> tuple[Array, Array]:
        width, m, n = self.hidden_dim, len(seen.enemies), len(seen.allies) + 1
        require(
            min(width, self.heads, self.depth) >= 1 and width % self.heads == 0,
            "UPDeT needs a depth of 1 or more, and a hidden_dim that is a multiple of its heads",
        )
        n_targets = m if seen.heals is None else max(m, n)
        untargeted, aimed_at = jnp.split(seen.last_action, [n_actions - n_targets])
        attacked = aimed_at[:m] if seen.heals is None else aimed_at[:m] * ~seen.heals
        tokens = jnp.vstack(
            [
                dense(jnp.concatenate([seen.own, untargeted, aimed_at.sum(keepdims=True)]), width, "own"),
                hidden,
                dense(jnp.column_stack([seen.enemies, attacked]), width, "enemies"),
                dense(seen.allies, width, "allies"),
            ]
        )
        is_visible = jnp.concatenate([jnp.ones(2, bool), seen.enemy_visible, seen.ally_visible])
        for layer in range(self.depth):
            reads_allies = layer < self.depth - 1 or seen.heals is not None
            wanted = len(tokens) if reads_allies else 2 + m
            tokens = _Block(self.heads, name=f"block_{layer}")(tokens, is_visible, wanted)

        targets = dense(tokens[2 : 2 + m], 1, "attack")[:, 0]
        if seen.heals is not None:
            # Target j is agent j. The rows of the allies skip the agent itself, which it cannot heal.
            of_allies, j = (
                jnp.pad(dense(tokens[2 + m :], 1, "heal")[:, 0], (0, n_targets)),
                jnp.arange(n_targets),
            )
            patients = jnp.where(j < seen.index, of_allies[:n_targets], jnp.roll(of_allies, 1)[:n_targets])
            targets = jnp.where(seen.heals, patients, jnp.pad(targets, (0, n_targets - m)))
        return tokens[1], jnp.concatenate([dense(tokens[0], len(untargeted), "untargeted"), targets])


class _Block(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, tokens: Array, is_visible: Array, wanted: int) -> Array:
        """The first `wanted` tokens, after they have attended to the visible ones."""
        width, x = tokens.shape[1], tokens[:wanted]
        size = width // self.heads
        queries = dense(x, width, "queries").reshape(wanted, self.heads, size)
        keys, values = jnp.split(
            dense(tokens, 2 * width, "keys_and_values").reshape(-1, self.heads, 2 * size), 2, -1
        )
        scores = jnp.einsum("qhd,khd->hqk", queries, keys) / size**0.5
        attention = nn.softmax(jnp.where(is_visible, scores, _HIDDEN_FROM_SIGHT))
        attended = jnp.einsum("hqk,khd->qhd", attention, values).reshape(wanted, width)
        x = LayerNorm(name="norm1")(x + dense(attended, width, "joined"))
        return LayerNorm(name="norm2")(x + MLP((4 * width, width), name="feed_forward")(x))


BUILT_IN_AGENTS: dict[str, type[nn.Module]] = {"updet": UPDeT}
"""By the names that `agent=` takes."""
