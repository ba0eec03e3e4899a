"""A run's settings, its presets and its sweep."""
