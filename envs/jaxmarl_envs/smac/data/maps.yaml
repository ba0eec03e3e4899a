# SMAC's 23 scenarios, read from the map files of oxwhirl/smac (commit d6aab33).
# Each entry has the format of a custom scenario file.
3m:
  terrain: lane
  episode_limit: 60
  allies:
    - {unit: marine, count: 3, at: [9, 16]}
  enemies:
    - {unit: marine, count: 3, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
8m:
  terrain: lane
  episode_limit: 120
  allies:
    - {unit: marine, count: 8, at: [9, 16]}
  enemies:
    - {unit: marine, count: 8, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
25m:
  terrain: lane
  episode_limit: 150
  allies:
    - {unit: marine, count: 25, at: [9, 16]}
  enemies:
    - {unit: marine, count: 25, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
5m_vs_6m:
  terrain: lane
  episode_limit: 70
  allies:
    - {unit: marine, count: 5, at: [9, 16]}
  enemies:
    - {unit: marine, count: 6, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
8m_vs_9m:
  terrain: lane
  episode_limit: 120
  allies:
    - {unit: marine, count: 8, at: [9, 16]}
  enemies:
    - {unit: marine, count: 9, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
10m_vs_11m:
  terrain: lane
  episode_limit: 150
  allies:
    - {unit: marine, count: 10, at: [9, 16]}
  enemies:
    - {unit: marine, count: 11, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
27m_vs_30m:
  terrain: lane
  episode_limit: 180
  allies:
    - {unit: marine, count: 27, at: [9, 16]}
  enemies:
    - {unit: marine, count: 30, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
MMM:
  terrain: lane
  episode_limit: 150
  allies:
    - {unit: marine, count: 7, at: [9, 16]}
    - {unit: marauder, count: 2, at: [9, 16]}
    - {unit: medivac, count: 1, at: [9, 16]}
  enemies:
    - {unit: marine, count: 7, at: [23, 16]}
    - {unit: marauder, count: 2, at: [23, 16]}
    - {unit: medivac, count: 1, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
MMM2:
  terrain: lane
  episode_limit: 180
  allies:
    - {unit: marine, count: 7, at: [9, 16]}
    - {unit: marauder, count: 2, at: [9, 16]}
    - {unit: medivac, count: 1, at: [9, 16]}
  enemies:
    - {unit: marine, count: 8, at: [23, 16]}
    - {unit: marauder, count: 3, at: [23, 16]}
    - {unit: medivac, count: 1, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
2s3z:
  terrain: lane
  episode_limit: 120
  allies:
    - {unit: stalker, count: 2, at: [9, 16]}
    - {unit: zealot, count: 3, at: [9, 16]}
  enemies:
    - {unit: stalker, count: 2, at: [23, 16]}
    - {unit: zealot, count: 3, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
3s5z:
  terrain: lane
  episode_limit: 150
  allies:
    - {unit: stalker, count: 3, at: [9, 16]}
    - {unit: zealot, count: 5, at: [9, 16]}
  enemies:
    - {unit: stalker, count: 3, at: [23, 16]}
    - {unit: zealot, count: 5, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
3s5z_vs_3s6z:
  terrain: lane
  episode_limit: 170
  allies:
    - {unit: stalker, count: 3, at: [9, 16]}
    - {unit: zealot, count: 5, at: [9, 16]}
  enemies:
    - {unit: stalker, count: 3, at: [23, 16]}
    - {unit: zealot, count: 6, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
3s_vs_3z:
  terrain: open
  episode_limit: 150
  allies:
    - {unit: stalker, count: 3, at: [9, 16]}
  enemies:
    - {unit: zealot, count: 3, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
3s_vs_4z:
  terrain: open
  episode_limit: 200
  allies:
    - {unit: stalker, count: 3, at: [9, 16]}
  enemies:
    - {unit: zealot, count: 4, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
3s_vs_5z:
  terrain: open
  episode_limit: 250
  allies:
    - {unit: stalker, count: 3, at: [9, 16]}
  enemies:
    - {unit: zealot, count: 5, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
1c3s5z:
  terrain: lane
  episode_limit: 180
  allies:
    - {unit: colossus, count: 1, at: [9, 16]}
    - {unit: stalker, count: 3, at: [9, 16]}
    - {unit: zealot, count: 5, at: [9, 16]}
  enemies:
    - {unit: colossus, count: 1, at: [23, 16]}
    - {unit: stalker, count: 3, at: [23, 16]}
    - {unit: zealot, count: 5, at: [23, 16]}
  enemy_order: {attack_move: [9, 16]}
2m_vs_1z:
  terrain: octagon
  episode_limit: 150
  allies:
    - {unit: marine, count: 1, at: [13, 12]}
    - {unit: marine, count: 1, at: [19, 12]}
  enemies:
    - {unit: zealot, count: 1, at: [16, 19]}
  enemy_order: {attack_move: [[13, 12], [19, 12]]}
corridor:
  terrain: corridor
  episode_limit: 400
  allies:
    - {unit: zealot, count: 6, at: [19.0397, 19.1198]}
  enemies:
    - {unit: zergling, count: 24, at: [27.91, 28.24]}
  enemy_order: {attack_move: [4.47, 4.3298]}
6h_vs_8z:
  terrain: small_arena
  episode_limit: 150
  allies:
    - {unit: hydralisk, count: 6, at: [14.5998, 9.49]}
  enemies:
    - {unit: zealot, count: 8, at: [14.41, 16.7597]}
  enemy_order: {attack_move: [14.5998, 9.49]}
2s_vs_1sc:
  terrain: crawler_arena
  episode_limit: 300
  allies:
    - {unit: stalker, count: 1, at: [11.1208, 10.338]}
    - {unit: stalker, count: 1, at: [16.976, 10.3662]}
  enemies:
    - {unit: spine_crawler, count: 1, at: [13.92, 20.0397]}
  enemy_order: hold
so_many_baneling:
  terrain: diagonal_field
  episode_limit: 100
  allies:
    - {unit: zealot, count: 7, at: [11.469, 12.0234]}
  enemies:
    - {unit: baneling, count: 32, at: [27.91, 28.24]}
  enemy_order: {attack_move: [4.47, 4.3298]}
bane_vs_bane:
  terrain: octagon
  episode_limit: 200
  allies:
    - {unit: zergling, count: 20, at: [16, 11]}
    - {unit: baneling, count: 4, at: [16, 8]}
  enemies:
    - {unit: zergling, count: 20, at: [16, 21]}
    - {unit: baneling, count: 4, at: [16, 24]}
  enemy_order: {attack_move: [16, 8]}
2c_vs_64zg:
  terrain: plateau
  episode_limit: 400
  allies:
    - {unit: colossus, count: 1, at: [16, 16]}
    - {unit: colossus, count: 1, at: [16, 16]}
  enemies:
    - {unit: zergling, count: 64, at: [16, 9]}
  enemy_order: hunt
