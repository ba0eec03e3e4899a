"""A run from start to end: its groups, resuming, progress, signals and live curves."""
