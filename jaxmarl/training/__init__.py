"""The one training loop, its replay and its records."""
