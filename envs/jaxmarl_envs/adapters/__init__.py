"""Stateful NumPy interfaces over the pure environments."""
