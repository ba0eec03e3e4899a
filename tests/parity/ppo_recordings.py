"""What the recordings of MAPPO, MAT and HAPPO have in common."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl.algorithms.moments import ValueNorm
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.minibatches import Minibatches
from jaxmarl_envs import View
from tests.forms import layout_of
from tests.parity.test_learners import assert_close


def episodes_of(recording):
    field = {key.removeprefix("batch/"): value for key, value in recording.items()}
    alive = field["alive"] > 0
    state = field.get("critic_input", alive[..., :0]).reshape(*alive.shape[:2], -1)
    view = View(field["obs"], state, field["avail_actions"] > 0, alive, np.zeros_like(alive))
    terminated = field["terminated"].any((1, 2))
    episodes = Episodes(view, field["actions"][..., 0], field["reward"][..., 0], field["length"], terminated)
    return jax.tree.map(jnp.asarray, episodes)


def layout_for(form, episodes):
    layout = layout_of(form, 2, episodes.reward.shape[1])
    return layout._replace(keeps_activations=True, chunk_steps=50, keeps_views=form == "kernel-lanes")


def dealt_as(monkeypatch, recorded):
    """Replaces the shuffles. `recorded` [shuffles, epochs, B, T] has the part that each step fell in."""

    def part(self, parts, count, shuffle=0):
        batch, (epoch, index) = self._batch, jnp.divmod(count, parts)
        return self.of(batch.mask & (recorded[shuffle, epoch][batch.episode, batch.t] == index))

    monkeypatch.setattr(Minibatches, "part", part)


def assert_value_norm(state, recording, prefix):
    names = "running_mean", "running_mean_sq", "debiasing_term"
    assert_close(state.extra[1], ValueNorm(*(recording[f"{prefix}/value_norm/{x}"] for x in names)), atol=0)
