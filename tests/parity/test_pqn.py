"""PQN-VDN against updates recorded from mttga/purejaxql.

The original learns from windows of each game's stream of steps. Here a window goes through the update as one
episode that was cut short, with the recorded state, resets and endings. A recording of whole episodes also
goes through the update as it runs in training.
"""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxmarl.algorithms import PQN
from jaxmarl.algorithms.state import Clock
from jaxmarl.config.algorithm_settings import settings_of
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.passes import Recurrent
from jaxmarl.data.trees import entry, stacked
from jaxmarl.networks.controllers import blank_timestep
from jaxmarl.networks.running import RUNNING
from jaxmarl_envs import EnvSpec, View
from tests.forms import as_one_seed, layout_of
from tests.marks import slow_except
from tests.parity.test_learners import assert_close, with_gradient_spy

FILES = {
    path: dict(np.load(path)) for path in sorted((Path(__file__).parents[1] / "data" / "pqn").glob("*.npz"))
}
CONFIGS = {path: json.loads(str(recording["config"])) for path, recording in FILES.items()}
assert FILES
NAMES = {
    "HIDDEN_SIZE": "rnn_hidden_dim", "NUM_LAYERS": "num_layers", "NORM_INPUT": "norm_input",
    "NORM_TYPE": "norm_type", "DUELING": "dueling", "MAX_GRAD_NORM": "grad_norm_clip", "LR": "lr",
    "NUM_MINIBATCHES": "num_mini_batch", "NUM_EPOCHS": "epochs", "GAMMA": "gamma", "LAMBDA": "td_lambda",
}  # fmt: skip


def algorithm_of(config):
    decay = 3 * config["NUM_ENVS"] * config["NUM_STEPS"] if config["LR_LINEAR_DECAY"] else None
    return PQN(**{ours: config[key] for key, ours in NAMES.items()}, lr_anneal_time=decay, obs_agent_id=False)


def arrays(recording, prefix):
    return {key.removeprefix(prefix): x for key, x in recording.items() if key.startswith(prefix)}


def first_state(algo, spec, recording):
    state = algo.init(spec, jax.random.key(0))
    theirs = arrays(recording, "init/params/")
    theirs |= {f"{RUNNING}.{name}": x for name, x in arrays(recording, "init/batch_stats/").items()}
    ours = flatten_dict(state.params["agent"], sep=".")
    assert {name for name in ours if not name.endswith(".sums")} <= theirs.keys()
    agent = unflatten_dict({name: jnp.asarray(theirs.get(name, x)) for name, x in ours.items()}, sep=".")
    return state._replace(params=state.params | {"agent": agent})


def assert_weights(params, recording, prefix, config):
    """Biases before a batch normalisation have no true gradient, and RAdam magnifies their rounding."""
    for name, ours in flatten_dict(params["agent"], sep=".").items():
        if not name.endswith(".sums"):
            key = name.replace(f"{RUNNING}.", "batch_stats/") if RUNNING in name else f"params/{name}"
            is_noisy = name.startswith(("dense", "input_norm")) and name.endswith("bias")
            is_noisy = RUNNING in name or (is_noisy and config["NORM_TYPE"] == "batch_norm")
            assert_close({name: ours}, {name: recording[f"{prefix}/{key}"]}, atol=3e-4 if is_noisy else 5e-6)


def episodes_of(window, length, terminated):
    """From arrays [episodes, timesteps, ...]."""
    reset = window["reset"] > 0
    view = View(window["obs"], window["obs"][..., 0, :0], window["avail_actions"] > 0, reset | True, reset)
    return Episodes(view, window["actions"], window["reward"], length, terminated)


class Windows(Batch):
    def _timestep(self, episode, t):  # a window does not begin with a reset
        return super()._timestep(episode, t)._replace(view=entry(self.episodes.snapshot, (episode, t)))


def from_stored_state(algo, hidden):
    """The same algorithm, whose lanes begin from the `hidden` states."""

    class Stored(type(algo)):
        def teams(self, spec, training=True):
            start, unroll = super().teams(spec, training)

            def resumed(params, state, timesteps, layout):
                entering = jnp.where(state[1][:, None, None], state[0], hidden)
                last, team = unroll(params, entering, timesteps, layout)
                return (last, state[1] | True), team

            return Recurrent((start, jnp.bool_(False)), resumed)

    return Stored(**settings_of(algo))


CASES = [(path, form) for form in ("kernel-lanes", "jax-rows", "accelerator") for path in FILES]


@pytest.mark.parametrize("case", slow_except(CASES[:1], CASES), ids=lambda x: f"{x[1]}-{x[0].stem}")
def test_pqn_optimiser_steps_on_windows(case):
    recording, config, form = FILES[case[0]], CONFIGS[case[0]], case[1]
    algo = with_gradient_spy(algorithm_of(config))
    windows = {name: x.swapaxes(1, 2) for name, x in arrays(recording, "window/").items()}
    slots, games = windows["done"].shape[2], config["NUM_ENVS"] // algo.num_mini_batch
    spec = EnvSpec(config["n_agents"], config["n_actions"], config["obs_shape"], 0, slots - 1)
    order = recording["permutation"].reshape(3, -1, games)
    minibatches = entry(windows, (np.arange(3)[:, None, None], order))  # [updates, steps, games, slots, ...]
    t_env = (
        np.arange(order[..., 0].size).reshape(3, -1)
        * config["NUM_ENVS"]
        * config["NUM_STEPS"]
        / order.shape[1]
    )

    def optimiser_step(learner, inputs):
        window, t_env = inputs
        episodes = episodes_of(window, jnp.full(games, slots - 1), jnp.zeros(games, bool))
        batch = Windows(episodes, lambda view: view, layout_of(form, games, slots), jax.random.PRNGKey(0))
        batch.discount &= window["done"][batch.episode, batch.t] == 0
        return from_stored_state(algo, window["hidden"][:, 0]).descend(learner, batch, t_env)

    def update(learner, inputs):
        learner, stats = jax.lax.scan(optimiser_step, learner, inputs)
        return learner, (learner.params, stats)

    def run(inputs):
        start = first_state(algo, spec, recording).as_learner(spec, Clock(0, 0))
        learner, results = jax.lax.scan(update, start, inputs)
        first = entry({name: jnp.asarray(x) for name, x in windows.items()}, 0)
        played = slice(config["MEMORY_WINDOW"], None)

        return learner.state[0]["agent"], *results, acting_values(algo, spec, start.params, first, played)

    grads, params, stats, acting_q = as_one_seed(run, (minibatches, t_env.astype(np.float32)))

    theirs = recording["out/acting_q"][0, config["MEMORY_WINDOW"] :].swapaxes(0, 1)
    assert_close(acting_q, theirs, atol=5e-5)
    grads = {name: x for name, x in flatten_dict(grads, sep=".").items() if RUNNING not in name}
    assert_close(grads, {name: recording[f"grad/params/{name}"] for name in grads}, atol=5e-5)
    names = "loss", "grad_norm"
    assert_close({x: stats[x] for x in names}, {x: recording[f"steps/{x}"] for x in names}, atol=5e-5)
    for update in range(3):
        assert_weights(entry(params, update), recording, f"after{update + 1}", config)


def acting_values(algo, spec, params, window, played):
    """Each step from its recorded state, with the running statistics."""

    def step(hidden, obs, reset):
        blank = blank_timestep(spec)
        now = blank._replace(view=blank.view._replace(obs=obs, is_first=reset > 0))
        return algo.agents(spec).step(params["agent"], hidden, now, training=True).outputs

    return jax.vmap(jax.vmap(step))(*(window[name][:, played] for name in ("hidden", "obs", "reset")))


WHOLE = [
    path for path, config in CONFIGS.items() if config["whole_episodes"] and config["NUM_MINIBATCHES"] == 1
]
WHOLE = [
    path for path in WHOLE if not (CONFIGS[path]["NORM_INPUT"] or CONFIGS[path]["NORM_TYPE"] == "batch_norm")
]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["jax-parts", "jax-rows", "accelerator"])
@pytest.mark.parametrize("path", WHOLE, ids=lambda path: path.stem)
def test_pqn_updates_on_whole_episodes(path, form):
    """With batch normalisation, the original's statistics would include a spare step that is no episode's."""
    recording, config, algo = FILES[path], CONFIGS[path], algorithm_of(CONFIGS[path])
    slots = recording["window/done"].shape[1]
    spec = EnvSpec(config["n_agents"], config["n_actions"], config["obs_shape"], 0, slots - 1)
    state = first_state(algo, spec, recording)
    for update in range(3):
        window, pieces = entry(arrays(recording, "window/"), update), []
        for game in range(config["NUM_ENVS"]):
            ends = np.flatnonzero(window["done"][:-1, game]) + 1
            for start, end in zip([0, *ends], ends, strict=False):
                steps = np.minimum(start + np.arange(slots), slots - 1)
                pieces.append((entry(window, (steps, game)), np.int32(end - start), True))
        clock = Clock(update * config["NUM_ENVS"] * config["NUM_STEPS"], 0)

        def one_update(state, episodes, clock=clock):
            batch = Batch(episodes, lambda view: view, layout_of(form, 2, slots), jax.random.PRNGKey(0))
            return algo.update(spec, state, batch, clock)

        state, stats, _ = as_one_seed(one_update, state, episodes_of(*stacked(pieces)))
        assert_close(stats["loss"], recording["stats/loss"][update], atol=5e-5)
        assert_weights(state.params, recording, f"after{update + 1}", config)
