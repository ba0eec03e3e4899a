"""The training loop, its compilation, and the memory that it needs."""
