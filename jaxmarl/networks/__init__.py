"""Flax modules. Layers carry PyMARL's names and PyTorch's initialisation."""
