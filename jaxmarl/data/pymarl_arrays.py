"""Episodes as NumPy arrays, with the names, shapes and types of PyMARL's `EpisodeBatch`.

Shapes: E episodes, T + 1 timesteps to an episode, N agents, A actions.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl.data.episodes import Episodes, Timestep
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.seeds import nth_key
from jaxmarl.data.trees import PyTree, entry
from jaxmarl_envs.contract import View


def alive_in_smac(avail_actions: PyTree) -> PyTree:
    """From [..., N, A] to bool[..., N]. An agent is dead if it has only the first action."""
    return avail_actions[..., 1:].any(-1)


def pymarl_arrays(
    episodes: Episodes, observe: Callable[[PyTree], View], of_agents: Callable[[Timestep], dict[str, PyTree]]
) -> dict[str, PyTree]:
    """From episodes on the host. They are observed one at a time, to spare the device.

    Args:
        episodes: with their keys.
        observe: the environment's.
        of_agents: further arrays by name, [T + 1, ...], from one episode's timesteps.
    """
    count, timesteps = episodes.reward.shape
    t, length = np.arange(timesteps)[:, None], np.asarray(episodes.length)[:, None, None]

    @jax.jit
    @without_batched_linalg
    def arrays_of(episode: Episodes) -> dict[str, PyTree]:
        view, actions = jax.vmap(observe)(episode.snapshot), episode.actions.astype(jnp.int32)
        view = view._replace(is_first=view.is_first | (t == 0))
        assert episode.key is not None
        played = Timestep(
            view, jnp.roll(actions, 1, 0).at[0].set(-1), actions, nth_key(episode.key, jnp.asarray(t))
        )
        kinds = {"obs": jnp.float32, "state": jnp.float32, "avail_actions": jnp.int32}
        return {name: x.astype(kinds.get(name, bool)) for name, x in view._asdict().items()} | of_agents(
            played
        )

    shapes = arrays_of.eval_shape(entry(episodes, 0))
    data = jax.tree.map(lambda x: np.zeros((count, *x.shape), x.dtype), shapes)
    for index, end in enumerate(length.ravel() + 1):
        own = jax.device_get(arrays_of(entry(episodes, index)))
        for all, values in zip(jax.tree.leaves(data), jax.tree.leaves(own), strict=True):
            all[index, :end] = values[:end]
    # PyMARL has no such arrays, so they are there only where SMAC's rules would not give them.
    for name, implied in (("alive", alive_in_smac(data["avail_actions"])), ("is_first", t == 0)):
        if (data[name] == implied).all():
            del data[name]
    filled = t <= length  # [E, T + 1, 1]
    return data | {
        "actions": np.where(filled, episodes.actions, 0)[..., None].astype(np.int64),
        "reward": np.where(t < length, episodes.reward[..., None], 0).astype(np.float32),
        "terminated": ((t == length - 1) & episodes.terminated[:, None, None]).astype(np.uint8),
        "filled": filled.astype(np.int64),
    }
