import contextlib

import jax


@contextlib.contextmanager
def compilations():
    """Gives a list that collects the name of each program that is compiled, or read from the disk's cache."""
    names = []

    def listen(event, _, fun_name="", **__):
        if event.endswith("/backend_compile_duration"):
            names.append(fun_name.removeprefix("jit(").removesuffix(")"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
