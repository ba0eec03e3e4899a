"""The embedded simulator: StarCraft II's combat rules, one game loop at a time."""
