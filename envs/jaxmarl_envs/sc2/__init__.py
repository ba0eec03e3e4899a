"""SMAC on the real StarCraft II. Only `env.py` imports JAX; the rest runs in a worker."""
