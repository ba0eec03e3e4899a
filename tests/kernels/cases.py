"""Seeded teams, weights and steps, on which the kernel is held against the Flax modules that define it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl.data.episodes import Timestep
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.trees import entry
from jaxmarl.networks.agent_team import AgentTeam
from jaxmarl.networks.agents import RNNAgent
from jaxmarl.networks.yu import YuNetwork
from jaxmarl_envs import EnvSpec, View

WIDTHS = (1, 3, 8, 17, 33, 64, 70)
STEPS = (1, 2, 7, 23, 61, 130)  # the kernel works on at most 120 rows at a time


class Case(NamedTuple):
    team: AgentTeam
    params: dict
    hidden: object  # [lanes, agents, ...]
    timesteps: Timestep  # [steps, lanes, ...]
    weights: tuple  # of each hidden state and each output in the loss


def drawn_case(seed):
    """Odd seeds have Yu et al.'s network. Agents die, inputs are zero in part, and steps are padding."""
    random = np.random.default_rng(seed)
    agents, lanes, actions, observed = (int(random.integers(1, most)) for most in (8, 4, 40, 70))
    width, steps = WIDTHS[seed % len(WIDTHS)], int(random.choice(STEPS))
    last_action, agent_id, shared, normalised = (bool(x) for x in random.random(4) < 0.7)
    if seed % 2:
        width = max(width, 8)  # a few rectified units are often all zero, and their norm magnifies rounding
        inputs = observed + last_action * actions + agent_id * agents
        network = YuNetwork(inputs, width, use_feature_normalization=normalised, use_orthogonal=False)
    else:
        network = RNNAgent(width, use_layer_norm=normalised and width >= 8)
    team = AgentTeam(network, EnvSpec(agents, actions, observed, 1, steps), last_action, agent_id, shared)

    def normal(*shape):
        return random.normal(size=shape).astype(np.float32)

    def weights_like(path, x):
        name = path[-1].key
        if name == "kernel":
            return normal(*x.shape) / np.float32(np.sqrt(x.shape[-2]))
        return 0.3 * normal(*x.shape) + (name in ("weight", "input_scale"))

    params = jax.tree.map_with_path(weights_like, jax.eval_shape(team.init, jax.random.key(0)))
    hidden = jax.tree.map(lambda x: normal(lanes, *x.shape), team.initial_hidden())

    places = steps, lanes, agents
    alive = np.arange(steps)[:, None, None] < random.integers(0, 2 * steps, places[1:])
    obs = normal(*places, observed) * (random.random((*places, observed)) < random.uniform(0.2, 1))
    obs *= alive[..., None]
    last_actions = random.integers(0, actions, places) * alive
    is_first = random.random(places) < 0.1
    padding = slice(int(random.integers(steps // 2, steps + 1)), None)  # copies of one first step
    obs[padding], is_first[padding] = obs[0], True

    view = View(obs, np.zeros((steps, lanes, 1)), np.ones((*places, actions), bool), alive, is_first)
    timesteps = Timestep(view, last_actions, last_actions, np.zeros((steps, lanes, 2), np.uint32))
    # As in Q-learning, most outputs have no gradient.
    of_outputs = normal(*places, actions) * (random.random((*places, actions)) < random.uniform(0.05, 1))
    return Case(team, params, hidden, timesteps, (normal(*places, width), of_outputs))


def by_the_kernel(case, instruction_set):
    layout = PLAIN._replace(kernel=instruction_set)
    return _results(case, lambda *arguments: case.team.unroll(*arguments, layout)[1])


def by_the_definition(case):
    """One step after another, as the agents act."""

    def unroll(params, hidden, timesteps):
        def step(hidden, row):
            hidden, steps = case.team.unroll(params, hidden, entry(row, None), PLAIN)
            return hidden, entry(steps, 0)

        return jax.lax.scan(step, hidden, timesteps)[1]

    return _results(case, unroll)


def _results(case, unroll):
    def loss(*arguments):
        steps = unroll(*arguments)
        results = jax.tree.leaves(steps.hidden)[0], steps.outputs
        return sum(jnp.vdot(*pair) for pair in zip(results, case.weights, strict=True)), results

    def with_and_without_a_tape(*arguments):
        grads, results = jax.grad(loss, (0, 1), has_aux=True)(*arguments)
        return {"grads": grads, "results": results, "without a gradient": loss(*arguments)[1]}

    return jax.device_get(jax.jit(with_and_without_a_tape)(case.params, case.hidden, case.timesteps))


def assert_same(ours, theirs):
    for (path, x), y in zip(jax.tree.leaves_with_path(ours), jax.tree.leaves(theirs), strict=True):
        scale = max(np.abs(y[np.isfinite(y)]).max(initial=0), 1)
        np.testing.assert_allclose(x, y, rtol=1e-4, atol=5e-5 * scale, err_msg=jax.tree_util.keystr(path))


def with_obs(case, obs):
    return case._replace(timesteps=case.timesteps._replace(view=case.timesteps.view._replace(obs=obs)))
