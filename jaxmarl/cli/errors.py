"""How every command ends: a failure is one line, and an exit status."""

import gc
import os
import sys
from collections.abc import Callable

from jaxmarl_envs import InputError, PoolError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def guarded(command: Callable[[], int]) -> int:
    sys.path.append(os.getcwd())  # for a user's own modules
    gc.set_threshold(100_000)  # tracing makes millions of objects, and collecting them takes seconds
    try:
        return command()
    except (InputError, PoolError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
