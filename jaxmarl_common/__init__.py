"""What the trainer and the environments both need. A pool's workers import it, so it never imports JAX."""
