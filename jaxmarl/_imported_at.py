"""When this package began to be imported, which for a command is when it began.

The age of the process would not do: a shell hands its own process over to the last command that it runs.
"""

import time

IMPORTED_AT = time.time()
