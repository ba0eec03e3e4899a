"""IQL, VDN and QMIX: Q-learners that differ in their mixer."""

import dataclasses
from typing import Literal

import flax.linen as nn
import jax
from jax import Array

from jaxmarl.algorithms.common_settings import idle_if, idle_with_own
from jaxmarl.algorithms.settings import setting, size
from jaxmarl.algorithms.state import Learner, Targets
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.data.trees import Params, Stats
from jaxmarl.networks import mixers
from jaxmarl.networks.calling import Sown
from jaxmarl.networks.mixing import Team, blank_team, init_mixer, mix
from jaxmarl_envs.contract import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class VDN(ValueBased):
    """loss = (Mix(Q[a], s) - G)², with the sum as the mixer (Sunehag et al., 2018)."""

    mixer: nn.Module | None = None  # in place of the algorithm's own
    td_loss_scale: float = setting(1.0, sweep=True, above=0)  # pymarl2 halves the loss

    def built_in_mixer(self) -> nn.Module:
        return mixers.VDN()

    @property
    def mixer_module(self) -> nn.Module:
        return self.built_in_mixer() if self.mixer is None else self.mixer

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        agent_key, mixer_key = jax.random.split(key)
        agents = self.agents(spec)
        agent, team = agents.init(agent_key), blank_team(spec, agents.initial_hidden())
        is_scalar = not isinstance(self.mixer_module, mixers.Independent)
        mixer = init_mixer(self.mixer_module, mixer_key, team, is_scalar)
        return {"agent": agent, "mixer": mixer}

    def joint_value(self, params: dict[str, Params], team: Team) -> Array:
        return mix(self.mixer_module, params["mixer"], team)[0]

    def sown(self, params: dict[str, Params], team: Team) -> dict[str, Sown]:
        """This repeats the call in `loss`, with the same key, and the compiler merges the two."""
        return super().sown(params, team) | {"mixer": mix(self.mixer_module, params["mixer"], team)[1]}

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        loss, stats = super().loss(learner, team, targets)
        return self.td_loss_scale * loss, stats


@dataclasses.dataclass(frozen=True, kw_only=True)
class IQL(VDN):
    """Each agent regresses its own value on its own return (Tan, 1993)."""

    def built_in_mixer(self) -> nn.Module:
        return mixers.Independent()


@dataclasses.dataclass(frozen=True, kw_only=True)
class QMIX(VDN):
    """The mixer is monotonic in the agents' values, with weights from the state (Rashid et al., 2018)."""

    mixing_embed_dim: int = size(32)
    hypernet_layers: Literal[1, 2] = 2
    hypernet_embed: int = size(64)

    def built_in_mixer(self) -> nn.Module:
        return mixers.QMIX(self.mixing_embed_dim, self.hypernet_layers, self.hypernet_embed)

    def idle_settings(self) -> dict[str, str]:
        return (
            super().idle_settings()
            | idle_if(self.hypernet_layers == 1, "with algo.hypernet_layers=1", "hypernet_embed")
            | idle_with_own("mixer", self.mixer, "mixing_embed_dim", "hypernet_layers", "hypernet_embed")
        )
