"""Recorded episodes, and the files of other projects, made here."""

import h5py
import jax
import numpy as np
import tensorstore

import jaxmarl
from tests.learning.probes import Recall

OFFLINE = {"rnn_hidden_dim": 8, "batch_size": 8, "test_nepisode": 16, "progress": False}


def recalled(count=64, right=0.75, seed=0):
    """Episodes of `Recall` in PyMARL's layout, in which each agent names the cue with that chance."""
    random, env = np.random.default_rng(seed), Recall()
    cue = random.integers(2, size=count)
    view = jax.vmap(jax.vmap(env.observe))(np.stack(np.broadcast_arrays(np.arange(3), cue[:, None]), -1))
    actions = random.integers(2, size=(count, 3, 3)) * [1, 1, 0]
    actions[:, 1, :2] = cue[:, None] ^ (random.random((count, 2)) > right)
    reward, terminated = np.zeros((count, 3, 1), np.float32), np.zeros((count, 3, 1), np.uint8)
    reward[:, 1, 0], terminated[:, 1] = (actions[:, 1, :2] == cue[:, None]).mean(1), 1
    seen = {name: np.array(getattr(view, name)) for name in ("obs", "state", "avail_actions")}
    filled = np.ones((count, 3, 1), np.int64)
    return seen | {
        "actions": actions[..., None],
        "reward": reward,
        "terminated": terminated,
        "filled": filled,
    }


def of_sizes(n, n_actions, obs_size, state_size, lengths=(2, 4, 3), timesteps=6):
    """Random views, with every action available."""
    random, t, length = (
        np.random.default_rng(0),
        np.arange(timesteps)[:, None],
        np.array(lengths)[:, None, None],
    )
    axes, filled = (len(lengths), timesteps), t <= length
    return {
        "obs": (random.random((*axes, n, obs_size)) * filled[..., None]).astype(np.float32),
        "state": (random.random((*axes, state_size)) * filled).astype(np.float32),
        "avail_actions": np.ones((*axes, n, n_actions), np.int32) * filled[..., None],
        "actions": random.integers(n_actions, size=(*axes, n, 1)) * filled[..., None],
        "reward": (random.random((*axes, 1)) * (t < length)).astype(np.float32),
        "terminated": (t == length - 1).astype(np.uint8),
        "filled": filled.astype(np.int64),
    }


def write_hdf5(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")
    return path


def write_vault(folder, arrays, time_outs=()):
    """As Flashbax does it: the time axis is declared far longer than the data."""
    played = (np.cumsum(arrays["terminated"], 1) - arrays["terminated"])[..., 0] == 0
    n, ends = arrays["obs"].shape[2], arrays["terminated"][played].astype(np.float32)
    cut = np.isin(np.nonzero(played)[0], time_outs)[:, None]
    streams = {
        "observations.": arrays["obs"][played],
        "infos.state.": arrays["state"][played],
        "infos.legals.": arrays["avail_actions"][played].astype(np.float32),
        "actions.": arrays["actions"][played][..., 0].astype(np.int32),
        "rewards.": arrays["reward"][played].repeat(n, 1),
        "terminals.": (ends * ~cut).repeat(n, 1),
        "truncations.": (ends * cut).repeat(n, 1),
    }

    def made(path, dtype, shape):
        store = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder}/"}, "path": path}
        return tensorstore.open(
            {"driver": "zarr", "kvstore": store}, create=True, dtype=dtype, shape=shape
        ).result()

    made("vault_index", np.int32, (1,))[0] = played.sum()
    for path, stream in streams.items():
        made(path, stream.dtype, (1, 10**13, *stream.shape[1:]))[0, : len(stream)] = stream
    return folder


def train_offline(algo="qmix", dataset=None, **settings):
    return jaxmarl.train(Recall(), algo, dataset=dataset or recalled(), **OFFLINE | settings)
