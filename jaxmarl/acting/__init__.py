"""Playing episodes: one function that acts, and the two sources of episodes that use it."""
