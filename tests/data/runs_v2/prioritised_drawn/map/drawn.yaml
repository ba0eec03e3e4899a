version: 2
episode_limit: 12
terrain: octagon
capability_config:
  n_units: 2
  n_enemies: 2
  team_gen: {dist_type: weighted_teams, unit_types: [marine, stalker], weights: [0.7, 0.3]}
  start_positions: {dist_type: surrounded_and_reflect}
