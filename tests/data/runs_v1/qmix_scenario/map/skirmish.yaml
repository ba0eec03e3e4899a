episode_limit: 12
allies:
  - {unit: stalker, at: [13, 16]}
  - {unit: zealot, at: [14, 16]}
enemies:
  - {unit: marine, count: 2, at: [19, 16]}
