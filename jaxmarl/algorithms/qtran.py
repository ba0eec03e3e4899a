"""QTRAN-base (Son et al., 2019), as PyMARL trains it."""

import dataclasses
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.exploration import greedy
from jaxmarl.algorithms.settings import coefficient, size
from jaxmarl.algorithms.state import Learner, Targets
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.data.trees import Params, Stats
from jaxmarl.networks.layers import MLP
from jaxmarl.networks.mixing import Team, blank_team
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


class JointValues(nn.Module):
    """The value of the joint action, Qj, and the state's correction, V."""

    sizes: tuple[int, ...]
    encodes_actions: bool

    @nn.compact
    def __call__(self, team: Team) -> tuple[Array, Array]:
        actions = jax.nn.one_hot(team.actions, team.all_q.shape[-1])
        hidden = [x.reshape(len(x), -1) for x in jax.tree.leaves(team.hidden)]
        pairs = jnp.concatenate([*hidden, actions], axis=-1)
        # PyMARL builds the encoder for both architectures, so its checkpoints hold it.
        encoded = MLP((pairs.shape[-1],) * 2, name="action_encoding")(pairs).sum(0)
        joint = jnp.concatenate([team.state, encoded if self.encodes_actions else actions.ravel()])
        return MLP(self.sizes, name="Q")(joint)[0], MLP(self.sizes, name="V")(team.state)[0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class QTRAN(ValueBased):
    """Qj learns by TD. Σ Q + V is pulled to Qj at the greedy joint action, and kept above it elsewhere."""

    mixing_embed_dim: int = size(64)
    qtran_arch: Literal["qtran_paper", "coma_critic"] = "qtran_paper"
    network_size: Literal["small", "big"] = "small"
    opt_loss: float = coefficient(1.0)
    nopt_min_loss: float = coefficient(0.1)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        agent_key, mixer_key = jax.random.split(key)
        agents = self.agents(spec)
        mixer = self._network.init(mixer_key, blank_team(spec, agents.initial_hidden()))["params"]
        return {"agent": agents.init(agent_key), "mixer": mixer}

    def joint_value(self, params: dict[str, Params], team: Team) -> Array:
        return self._values(params, team)[0]

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        params, returns = learner.params, targets.returns
        joint, v = self._values(params, team)
        best = team.with_actions(greedy(team.all_q, team.avail_actions))
        td = self.td_error(joint, targets) ** 2
        opt = (best.q.sum() - jax.lax.stop_gradient(self.joint_value(params, best)) + v) ** 2
        nopt = jnp.minimum(team.q.sum() - jax.lax.stop_gradient(joint) + v, 0) ** 2
        return td + self.opt_loss * opt + self.nopt_min_loss * nopt, {
            "td_loss": td,
            "opt_loss": opt,
            "nopt_loss": nopt,
            "td_error_abs": abs(joint - returns),
            "td_targets": returns,
            "td_chosen_qs": joint,
            "v_mean": v,
            "agent_indiv_qs": team.q,
        }

    def _values(self, params: dict[str, Params], team: Team) -> tuple[Array, Array]:
        return self._network.apply({"params": params["mixer"]}, team)  # type: ignore[return-value]

    @property
    def _network(self) -> JointValues:
        depth = 3 if self.network_size == "big" else 2
        return JointValues((self.mixing_embed_dim,) * depth + (1,), self.qtran_arch == "qtran_paper")

    def check(self) -> None:
        super().check()
        require(
            self.controller is None,
            "QTRAN reads each agent's own recurrent state, so it takes no controller=",
        )
