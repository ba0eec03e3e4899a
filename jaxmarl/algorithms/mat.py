"""MAT and MAT-Dec (Wen et al., 2022): PPO with one network, which gives the team's logits and its values."""

import dataclasses
from typing import ClassVar

import flax.linen as nn

from jaxmarl.algorithms.common_settings import idle_if, idle_with_own
from jaxmarl.algorithms.ppo import IPPO
from jaxmarl.algorithms.settings import size
from jaxmarl.networks.mat import DecentralisedTransformer, Transformer
from jaxmarl_common.errors import require


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAT(IPPO):
    """The Multi-Agent Transformer. Each agent sees all observations, and the actions of those before it.

    `rnn_hidden_dim` is the transformer's width. The authors' settings are those of `preset=paper`.
    """

    has_critic: ClassVar[bool] = False
    one_optimiser: ClassVar[bool] = True

    rnn_hidden_dim: int = 64
    n_block: int = size(1)
    n_head: int = size(1)

    def built_in_controller(self) -> nn.Module:
        return Transformer(self.rnn_hidden_dim, self.n_block, self.n_head)

    def smac_flags(self, has_fixed_armies: bool) -> dict[str, bool]:
        return {"obs_mappo": True} if has_fixed_armies else {}

    def check(self) -> None:
        super().check()
        require(
            self.rnn_hidden_dim % self.n_head == 0,
            f"algo.n_head ({self.n_head}) must divide algo.rnn_hidden_dim ({self.rnn_hidden_dim})",
        )

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.controller is None:
            idle.pop("rnn_hidden_dim")
        return (
            idle
            | idle_with_own("controller", self.controller, "n_block", "n_head")
            | idle_if(self.controller is None, "on a network without memory", "data_chunk_length")
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class MATDec(MAT):
    """MAT's critic, with an actor that reads only its own agent's observation."""

    def built_in_controller(self) -> nn.Module:
        return DecentralisedTransformer(self.rnn_hidden_dim, self.n_block, self.n_head, self.share_weights)

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.controller is None:
            idle.pop("share_weights")
        return idle
