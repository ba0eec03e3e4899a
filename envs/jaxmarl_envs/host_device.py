"""The device for small calls that Python waits on."""

import jax


def host_device() -> jax.Device:
    """A CPU, where such calls are quickest. If `JAX_PLATFORMS` leaves the CPU out, the default device."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]
