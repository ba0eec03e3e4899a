"""SMACv2's `StarCraftCapabilityEnvWrapper`, on the simulator or the real game."""

from collections.abc import Mapping
from typing import Any

from jaxmarl_common.errors import unknown_name
from jaxmarl_envs.adapters.smac_attributes import Described
from jaxmarl_envs.adapters.smac_class import StarCraft2Env
from jaxmarl_envs.smac.capability_config import KEY
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.originals import CLASS_DEFAULTS
from jaxmarl_envs.smac.races import RACES
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import smacv2_scenario
from jaxmarl_envs.smac.task import flags_for

_MAPS = {f"10gen_{race}": race for race in RACES}


def _fixed(flag: str) -> Described[Any]:
    return Described(lambda self: getattr(self._engine.flags, flag))


class _Smacv2Env(StarCraft2Env):
    """The environment that SMACv2's wrapper holds."""

    capability_config, distribution_config = (Described(lambda self: self._given[KEY]) for _ in range(2))
    use_unit_ranges, min_attack_range, obs_own_pos = map(
        _fixed, ("use_unit_ranges", "min_attack_range", "obs_own_pos")
    )
    obs_starcraft, fully_observable = map(_fixed, ("obs_starcraft", "fully_observable"))
    prob_obs_enemy, action_mask = map(_fixed, ("prob_obs_enemy", "action_mask"))
    conic_fov, num_fov_actions = map(_fixed, ("conic_fov", "num_fov_actions"))


class StarCraftCapabilityEnvWrapper(_Smacv2Env):
    """One game of SMACv2, with the original's arguments and defaults.

    Those defaults are not the standard scenarios' settings, which have `use_unit_ranges` and `obs_own_pos`.

    Args:
        map_name: `10gen_protoss`, `10gen_terran` or `10gen_zerg`.
        capability_config: the sizes, and the distributions from which each episode is drawn.
        arguments: the original's others, and those that `StarCraft2Env` adds, such as `backend`.
    """

    def __init__(self, *, map_name: str, capability_config: Mapping[str, Any], **arguments: Any) -> None:
        defaults: dict[str, Any] = CLASS_DEFAULTS
        super().__init__(map_name, capability_config=capability_config, **defaults | arguments)
        self._given[KEY] = capability_config

    def _task(self, map_name: str, arguments: dict[str, Any]) -> tuple[Scenario, Flags]:
        if map_name not in _MAPS:
            raise unknown_name("map_name", map_name, _MAPS)
        scenario = smacv2_scenario(_MAPS[map_name], arguments.pop(KEY))
        return scenario, flags_for(scenario, arguments)

    @Described
    def env(self) -> StarCraft2Env:
        """The environment within: the same battle and attributes, without a subclass's overrides."""
        inner = object.__new__(_Smacv2Env)
        inner.__dict__ = self.__dict__
        return inner
