"""The arguments of SMAC's constructor that change an episode, with SMAC's names and defaults."""

import dataclasses

from jaxmarl_envs.errors import require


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

    @property
    def changed(self) -> dict[str, float | bool]:
        """Those that are not at their defaults."""
        return {key: value for key, value in vars(self).items() if value != getattr(Flags, key)}

    def __post_init__(self) -> None:
        require(1 <= self.step_mul <= 10**6, "step_mul must be at least 1, and at most a million")
        require(0 < self.move_amount <= 10**6, "move_amount must be positive, and at most a million")
        if self.obs_pathing_grid or self.obs_terrain_height:
            require(self.move_amount % 1 == 0, "terrain observations need a whole move_amount")
