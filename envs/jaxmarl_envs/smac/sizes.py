"""Which maps and flags give observations and states of some size, for advice about recorded episodes."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Sequence

from jaxmarl_common.errors import InputError
from jaxmarl_envs.contract import EnvSpec
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.interface import SmacInterface
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import load_scenario, map_names
from jaxmarl_envs.smac.task import flags_for

_OF_OBSERVATIONS = (
    *("obs_mappo", "obs_last_action", "obs_timestep_number", "obs_pathing_grid", "obs_terrain_height"),
    *("obs_all_health", "obs_own_health", "obs_own_pos"),
)
_OF_STATES = (
    "state_last_action", "state_timestep_number", "obs_instead_of_state", "use_state_agent", "state_happo",
)  # fmt: skip
_MOST_CHANGES = 3  # to either

Changes = dict[str, bool]


def flags_that_fit(scenario: Scenario, flags: Flags, wanted: EnvSpec) -> list[Changes]:
    """Each way to get the `wanted` sizes with the fewest changes."""

    def fewest(names: Sequence[str], before: Changes, fits: Callable[[EnvSpec], bool]) -> list[Changes]:
        found = list[Changes]()
        for count in range(_MOST_CHANGES + 1):
            for chosen in itertools.combinations(names, count):
                changes = before | {name: not getattr(flags, name) for name in chosen}
                with contextlib.suppress(InputError):  # not all flags go together
                    other = flags_for(scenario, dataclasses.replace(flags, **changes).changed)
                    found += [changes] * fits(SmacInterface(scenario, other).spec)
            if found:
                break
        return found

    if (wanted.n_agents, wanted.n_actions) != (scenario.n_agents, flags.first_target + scenario.n_targets):
        return []
    of_observations = fewest(_OF_OBSERVATIONS, {}, lambda spec: spec.obs_size == wanted.obs_size)
    return [each for own in of_observations for each in fewest(_OF_STATES, own, wanted.__eq__)]


def maps_that_fit(wanted: EnvSpec) -> list[str]:
    """Those that have these sizes with the default flags, or else SMAC's with as many agents and actions."""
    n, m = wanted.n_agents, wanted.n_actions - Flags().first_target
    own = [x.name for x in map(load_scenario, map_names()) if (x.n_agents, x.n_targets) == (n, m)]
    others = [f"{n}m", *(f"{s}s{n - s}z" for s in range(1, min(n, 5)))] if n == m else [f"{n}m_vs_{m}m"]
    fitting = list[str]()
    for name in dict.fromkeys([*own, *others]):
        with contextlib.suppress(InputError):  # such as too large an army
            spec = SmacInterface(load_scenario(name), Flags()).spec
            fitting += [name] * ((spec.obs_size, spec.state_size) == (wanted.obs_size, wanted.state_size))
    return fitting or own
