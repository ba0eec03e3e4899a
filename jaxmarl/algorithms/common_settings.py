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
from jaxmarl.algorithms.settings import coefficient, fraction, limits_of, setting, setting_fields, size
from jaxmarl.networks.controllers import check_controller
from jaxmarl_common.errors import require

LEARNING_RATES = ("lr", "critic_lr")
_SET_BY_NEW = property(lambda self: vars(self)["_given"], lambda self, _: None)  # and not by `__init__`


@dataclasses.dataclass(frozen=True, kw_only=True)
class CommonSettings:
    """The fields of every `Algorithm`."""

    learns: ClassVar[bool] = True
    env_defaults: ClassVar[dict[str, bool]] = {}
    default_t_max: ClassVar[int] = 2_050_000
    default_updates: ClassVar[int] = 40_000  # on a dataset
    needs_dataset: ClassVar[bool] = False
    needs_own_episodes: ClassVar[bool] = False  # its loss is wrong for those of another policy

    # The names of the settings that were given. It is a field so that `dataclasses.replace` hands it on.
    _given: Any = dataclasses.field(default=_SET_BY_NEW, repr=False, compare=False)

    gamma: float = fraction(0.99)
    lr: LearningRate = coefficient(5e-4)
    optimizer: Optimizer = "rmsprop"
    optim_alpha: float = setting(0.99, low=0, high=1)
    optim_eps: float | None = setting(None, above=0)  # 1e-5 for RMSprop and 1e-8 for Adam
    grad_norm_clip: float = setting(10, sweep=True, above=0)

    batch_size: int = size(32)
    batch_size_run: int = size(1)

    agent: nn.Module | None = None  # in place of RNNAgent
    controller: nn.Module | None = None  # one module for the whole team, in place of the agents
    rnn_hidden_dim: int = size(64)
    use_rnn: bool = True  # if not, a dense layer takes the GRU's place, as in EPyMARL
    use_layer_norm: bool = False  # before the output layer, as in pymarl2
    obs_last_action: bool = True
    obs_agent_id: bool = True
    share_weights: bool = True
    # JAX's own default would be tensorfloat32 on a GPU and bfloat16 on a TPU. A CPU always uses float32.
    matmul_precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"

    def __new__(cls, *args: object, **fields: Any) -> Self:
        """Remembers which settings were given, since those take precedence over a preset's."""
        self = super().__new__(cls)
        positional = [field.name for field in dataclasses.fields(cls) if not field.kw_only]
        names = [*positional[: len(args)], *fields]
        if "_given" in fields:  # `dataclasses.replace` passes its changes, and then the other fields in order
            names = [*fields["_given"], *names[: names.index("_given")]]
        vars(self)["_given"] = tuple(dict.fromkeys(names))
        return self

    @property
    def class_name(self) -> str:
        return type(self).__name__

    @property
    def controller_module(self) -> nn.Module | None:
        return self.built_in_controller() if self.controller is None else self.controller

    def built_in_controller(self) -> nn.Module | None:
        return None

    @property
    def last_step(self) -> int | None:
        """The step after which it learns nothing more, if there is one."""
        return None

    def smac_flags(self, has_fixed_armies: bool) -> dict[str, bool]:
        """The flags that it sets on a SMAC map, unless `env_args` has them."""
        return self.env_defaults

    def precision(self) -> contextlib.AbstractContextManager[None]:
        """The context in which to trace anything that multiplies matrices."""
        return jax.default_matmul_precision(self.matmul_precision)

    def given_settings(self) -> dict[str, object]:
        """The settings that were passed to the constructor, or to `dataclasses.replace`."""
        defaults = {field.name: field.default for field in setting_fields(type(self))}
        values = {name: getattr(self, name) for name in defaults}
        return {
            name: value
            for name, value in values.items()
            if name in self._given
            or (value is not defaults[name] and defaults[name] is not dataclasses.MISSING)
        }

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
        whole = [field.name for field in dataclasses.fields(self) if field.type in (int, "int", int | None)]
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
        require(
            self.agent is None or hasattr(self.agent, "hidden_dim") or hasattr(self.agent, "initial_hidden"),
            "the agent module needs a hidden_dim, or a method initial_hidden",
        )
        if self.controller_module is not None:
            require(self.agent is None, "a controller acts for the whole team, so it takes no agent=")
            check_controller(self.controller_module)

    def idle_settings(self) -> dict[str, str]:
        """The settings that have no effect beside the others, each with the words that say why."""
        optimizers = self.optimizer.values() if isinstance(self.optimizer, Mapping) else [self.optimizer]
        names = [each for each in optimizers if isinstance(each, str)]
        of_optax = "on an optimiser of your own; give it to Optax instead"
        return (
            idle_if("rmsprop" not in names, "without RMSprop", "optim_alpha")
            | idle_if(not names, of_optax, "optim_alpha", "optim_eps")
            | idle_if(all(map(is_transformation, optimizers)), of_optax, *LEARNING_RATES)
            | idle_with_own("agent", self.agent, "rnn_hidden_dim", "use_rnn", "use_layer_norm")
            | idle_if(
                self.controller_module,
                "with a controller",
                "rnn_hidden_dim",
                "use_rnn",
                "use_layer_norm",
                "share_weights",
            )
        )


def idle_if(condition: object, why: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, why) if condition else {}


def idle_with_own(role: str, module: nn.Module | None, *names: str) -> dict[str, str]:
    why = f"on your own {role}, since it sizes the built-in {role}; set a field of your module"
    return idle_if(module is not None, why, *names)
