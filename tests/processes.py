import contextlib
import subprocess


@contextlib.contextmanager
def running(command, **options):
    """Like `Popen`, but a failing test kills the process instead of waiting for it for ever."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise
