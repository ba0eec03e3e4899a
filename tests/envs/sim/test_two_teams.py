"""The game of two teams: neither side has the edge, and each is a team of SMAC's agents."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import jaxmarl_envs
from jaxmarl_envs import InputError
from jaxmarl_envs.sim.two_teams import Duel, Mirror
from jaxmarl_envs.smac.actions import EAST, STOP
from jaxmarl_envs.smac.scenario_file import load_scenario


def charge(view, key):
    """Mostly attacks the first target, or else walks east. It sometimes acts at random."""
    index = np.arange(view.avail_actions.shape[1])
    preference = np.where(index >= 6, 20 - 3 * index / len(index), 3 * (index == EAST))
    return jax.random.categorical(key, jnp.where(view.avail_actions, preference, -jnp.inf))


def played(game, count, policies=(charge, charge)):
    """The last state of each episode, and each team's return."""

    def episode(key):
        def advance(carry):
            state, steps, returns, key = carry
            key, *keys = jax.random.split(key, 3)
            actions = [
                act(game.observe(x.snapshot), k) for act, x, k in zip(policies, steps, keys, strict=True)
            ]
            state, steps = game.step(state, tuple(actions))
            return state, steps, returns + jnp.array([x.reward for x in steps]), key

        return jax.lax.while_loop(
            lambda x: ~x[1][0].terminated, advance, (*game.reset(key), jnp.zeros(2), key)
        )

    return jax.jit(jax.vmap(episode))(jax.random.split(jax.random.PRNGKey(0), count))[:3]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["3m", "1c3s5z", "MMM", "zerg_5_vs_5"])
def test_neither_side_of_a_mirrored_map_has_the_edge(name, optimised):
    _, (ours, theirs), returns = played(jaxmarl_envs.two_teams(name), 2000)
    wins = int(ours.won.sum()), int(theirs.won.sum())
    assert sum(wins) > 300 and not (ours.won & theirs.won).any()
    assert abs(wins[0] - wins[1]) < 3 * sum(wins) ** 0.5
    lead = returns[:, 0] - returns[:, 1]
    assert abs(lead.mean()) < 3 * lead.std() / 2000**0.5


@pytest.mark.parametrize("name", ["5m_vs_6m", pytest.param("MMM2", marks=pytest.mark.slow)])
def test_an_idle_second_team_neither_moves_nor_fights_back(name):
    game = jaxmarl_envs.two_teams(name)
    state, (ours, theirs), returns = played(game, 4, (charge, lambda view, _: view.alive * STOP))
    assert ours.won.any() and not theirs.won.any() and not returns[:, 1].any()
    assert (theirs.info["dead_allies"] == ours.info["dead_enemies"]).all() and theirs.terminated.all()
    assert (
        game.observe(jax.tree.map(lambda x: x[0], theirs.snapshot)).obs.shape
        == dataclasses.astuple(game.their_spec)[:3:2]
    )
    actions = tuple(jnp.zeros((4, spec.n_agents), int) for spec in (game.spec, game.their_spec))
    assert not any(step.reward.any() for step in jax.vmap(game.step)(state, actions)[1])


@pytest.mark.slow
def test_east_is_towards_the_enemy_for_both_and_a_target_is_the_unit_that_was_seen():
    game = jaxmarl_envs.two_teams("3m")
    state, steps = game.reset(jax.random.key(1))
    np.testing.assert_allclose(*(game.observe(step.snapshot).obs for step in steps), atol=1e-5)
    start = steps[0].snapshot.x
    for _ in range(4):
        state, steps = game.step(state, (jnp.full(3, EAST),) * 2)
    assert ((steps[0].snapshot.x - start) * np.repeat([1, -1], 3) > 4).all()
    for target in range(3):
        ours, theirs = game.step(state, (jnp.full(3, STOP), jnp.full(3, 6 + target)))[1]
        assert np.flatnonzero(theirs.snapshot.health < 45).tolist() == [3 + target]
        assert theirs.reward > 0 == ours.reward


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MMM", "zerg_5_vs_5"])
def test_an_episode_without_a_second_team_is_smacs(name):
    env = jaxmarl_envs.make(name)
    duel, key = Duel(env.scenario, env.flags), jax.random.PRNGKey(3)
    (state, step), other = env.reset(key), jax.jit(duel.begin)(key, jnp.bool_(False))
    advance = jax.jit(duel.advance)
    for draw in jax.random.split(key, 20):
        actions = charge(env.observe(step.snapshot), draw)
        (state, step), other = env.step(state, actions), advance(other, actions, jnp.full(len(actions), EAST))
        np.testing.assert_allclose(
            duel.observe(other.last.snapshot).state, env.observe(step.snapshot).state, atol=1e-4
        )
    assert (step.snapshot.health == 0).any()


def test_every_map_whose_enemies_can_be_agents_has_a_mirror():
    for name in jaxmarl_envs.map_names():
        scenario = load_scenario(name)
        theirs = Mirror.of(scenario).scenario(scenario)
        assert (theirs.n_agents, theirs.n_enemies) == (scenario.n_enemies, scenario.n_agents)
        assert Mirror.of(scenario).scenario(theirs).terrain == scenario.terrain
    for name, cause in (
        ("2s_vs_1sc", "spine_crawler, which cannot be an agent"),
        ("matrix", "needs a SMAC map"),
    ):
        with pytest.raises(InputError, match=cause):
            jaxmarl_envs.two_teams(name)


@pytest.mark.slow
def test_two_teams_pass_pettingzoos_api_test():
    env = jaxmarl_envs.parallel_env("2m_vs_1z", "rgb_array", two_teams=True)
    parallel_api_test(env, num_cycles=200)
    assert env.possible_agents == ["agent_0", "agent_1", "enemy_0"]
    seen = env.reset(seed=1)[0]
    assert all(env.observation_space(agent).contains(x) for agent, x in seen.items())
    assert env.render().ndim == 3
