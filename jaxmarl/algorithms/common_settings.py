"""The settings that all algorithms share, which of them can be swept, and their checks."""

import contextlib
import dataclasses
import numbers
import operator
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import flax.linen as nn
import jax
import numpy as np

from jaxmarl.algorithms.optimisers import LearningRate, Optimizer, is_transformation
from jaxmarl.algorithms.settings import coefficient, fraction, limits_of, setting, size
from jaxmarl_envs.errors import require

LEARNING_RATES = ("lr", "critic_lr")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CommonSettings:
    """The fields of every `Algorithm`."""

    on_policy: ClassVar[bool] = True
    learns: ClassVar[bool] = True
    env_defaults: ClassVar[dict[str, bool]] = {}
    default_t_max: ClassVar[int] = 2_050_000

    gamma: float = fraction(0.99)
    lr: LearningRate = coefficient(5e-4)
    optimizer: Optimizer = "rmsprop"
    optim_alpha: float = setting(0.99, low=0, high=1)
    optim_eps: float | None = setting(None, above=0)  # 1e-5 for RMSprop and 1e-8 for Adam
    grad_norm_clip: float = setting(10, sweep=True, above=0)

    batch_size: int = size(32)
    batch_size_run: int = size(1)

    agent: nn.Module | None = None  # in place of RNNAgent
    rnn_hidden_dim: int = size(64)
    use_rnn: bool = True  # if not, a dense layer takes the GRU's place, as in EPyMARL
    use_layer_norm: bool = False  # before the output layer, as in pymarl2
    obs_last_action: bool = True
    obs_agent_id: bool = True
    share_weights: bool = True
    # JAX's own default would be tensorfloat32 on a GPU and bfloat16 on a TPU. A CPU always uses float32.
    matmul_precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"

    def __new__(cls, *args: object, **fields: object) -> Self:
        """Remembers which settings were given, since those take precedence over a preset's."""
        self = super().__new__(cls)
        positional = [field.name for field in dataclasses.fields(cls) if not field.kw_only][: len(args)]
        vars(self)["_given"] = (*positional, *fields)
        return self

    @property
    def class_name(self) -> str:
        return type(self).__name__

    def precision(self) -> contextlib.AbstractContextManager[None]:
        """The context in which to trace anything that multiplies matrices."""
        return jax.default_matmul_precision(self.matmul_precision)

    def given_settings(self) -> dict[str, object]:
        """The settings that were passed to the constructor."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    def traced_settings(self) -> dict[str, float]:
        """The settings that can be swept. They are arguments of the compiled programs, and not constants."""
        unused = LEARNING_RATES if is_transformation(self.optimizer) else ()
        names = [
            name for name, limits in limits_of(type(self)).items() if limits.sweep and name not in unused
        ]
        values = {name: getattr(self, name) for name in names if self.learns}
        return {name: value for name, value in values.items() if value is not None and not callable(value)}

    def traced_values(self, swept: Mapping[str, float]) -> dict[str, np.number]:
        """The traced settings of a member with those `swept` values, each of its declared type."""
        whole = [field.name for field in dataclasses.fields(self) if field.type in (int, "int")]
        values = self.traced_settings() | dict(swept)
        return {name: (np.int32 if name in whole else np.float32)(value) for name, value in values.items()}

    def value_of(self, name: str) -> float:
        """The setting of a name such as `lr` or `mixer.reg`."""
        return operator.attrgetter(name)(self)

    def with_settings(self, settings: Mapping[str, object]) -> Self:
        """A copy with other settings. A name such as `mixer.reg` is that of a field of a module."""
        changes: dict[str, Any] = {name: value for name, value in settings.items() if "." not in name}
        for name, value in settings.items():
            module, _, field = name.partition(".")
            if field:
                changes[module] = changes.get(module, getattr(self, module)).clone(**{field: value})
        return dataclasses.replace(self, **changes)

    def check(self) -> None:
        """Refuses settings that are out of range."""
        for name, limits in limits_of(type(self)).items():
            value = getattr(self, name)
            if isinstance(value, numbers.Real) and not isinstance(value, bool):
                limits.check(f"algo.{name}", value)  # type: ignore[arg-type]
        unused: tuple[str, ...] = (
            () if isinstance(self.optimizer, str | Mapping) else ("optim_alpha", "optim_eps")
        )
        for name in unused + LEARNING_RATES * is_transformation(self.optimizer):
            require(
                getattr(self, name, None) == getattr(type(self), name, None),
                f"algo.{name} has no effect on an optimiser of your own; give it to Optax instead",
            )
        require(
            self._uses_built_in_layers or (self.use_rnn and not self.use_layer_norm),
            "algo.use_rnn and algo.use_layer_norm change the built-in agent, and not your own",
        )
        require(
            self.agent is None or hasattr(self.agent, "hidden_dim") or hasattr(self.agent, "initial_hidden"),
            "the agent module needs a hidden_dim, or a method initial_hidden",
        )

    @property
    def _uses_built_in_layers(self) -> bool:
        return self.agent is None
