"""Games that run on the host, in worker processes. Nothing in this package imports JAX."""
