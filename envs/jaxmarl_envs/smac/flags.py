"""The arguments of SMAC's and SMACv2's constructors that change an episode, under their names there."""

import dataclasses

from jaxmarl_common.errors import require

FIRST_TURN = 6  # with `conic_fov`, the actions that turn an agent follow its moves


@dataclasses.dataclass(frozen=True)
class Flags:
    step_mul: int = 8
    move_amount: float = 2
    continuing_episode: bool = False
    obs_all_health: bool = True
    obs_own_health: bool = True
    obs_last_action: bool = False
    obs_pathing_grid: bool = False
    obs_terrain_height: bool = False
    obs_instead_of_state: bool = False
    obs_timestep_number: bool = False
    state_last_action: bool = True
    state_timestep_number: bool = False
    reward_sparse: bool = False
    reward_only_positive: bool = True
    reward_death_value: float = 10
    reward_win: float = 200
    reward_defeat: float = 0
    reward_negative_scale: float = 0.5
    reward_scale: bool = True
    reward_scale_rate: float = 20
    heuristic_ai: bool = False
    heuristic_rest: bool = False
    # Not in SMAC, which pays the agents when enemies regain shields or life. False pays nothing for that.
    reward_regeneration: bool = True

    # Not in SMAC either: the observation, and the agent-specific state, of MAPPO's own copy of it.
    obs_mappo: bool = False
    use_state_agent: bool = False
    state_happo: bool = False  # the state of the whole team in HAPPO's copy

    # The rest are for SMACv2's scenarios alone, and have the values of its standard ones.
    use_unit_ranges: bool = True
    min_attack_range: float = 2
    obs_own_pos: bool = True
    obs_starcraft: bool = True
    fully_observable: bool = False
    prob_obs_enemy: float = 1
    action_mask: bool = True
    conic_fov: bool = False
    num_fov_actions: int = 12
    kill_unit_step_mul: int = 2
    # Not an argument of SMACv2, whose package has had this bug since June 2023.
    obs_blanking_bug: bool = False

    @property
    def first_target(self) -> int:
        """The action that attacks enemy 0."""
        return FIRST_TURN + self.conic_fov * self.num_fov_actions

    @property
    def of_mappos_copy(self) -> list[str]:
        """Those that are on, of the flags that choose another project's features."""
        return [name for name in ("obs_mappo", "use_state_agent", "state_happo") if getattr(self, name)]

    @property
    def changed(self) -> dict[str, float | bool]:
        """Those that are not at their defaults."""
        return {key: value for key, value in vars(self).items() if value != getattr(Flags, key)}

    def __post_init__(self) -> None:
        require(1 <= self.step_mul <= 10**6, "step_mul must be at least 1, and at most a million")
        require(0 < self.move_amount <= 10**6, "move_amount must be positive, and at most a million")
        if self.obs_pathing_grid or self.obs_terrain_height or self.state_happo:
            require(self.move_amount % 1 == 0, "terrain observations need a whole move_amount")
        states = [
            name for name in ("use_state_agent", "state_happo", "obs_instead_of_state") if getattr(self, name)
        ]
        require(len(states) < 2, f"{' and '.join(states[:2])} both replace the state")
        require(0 <= self.prob_obs_enemy <= 1, "prob_obs_enemy must be from 0 to 1")
        require(self.min_attack_range >= 0, "min_attack_range must not be negative")
        require(1 <= self.num_fov_actions <= 360, "num_fov_actions must be from 1 to 360")


_NAMES = [field.name for field in dataclasses.fields(Flags)]
SMACV2_FLAGS = tuple(_NAMES[_NAMES.index("use_unit_ranges") :])
