"""The command line. Nothing outside this package imports Hydra."""
