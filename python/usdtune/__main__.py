"""`python -m usdtune`, for where the command is not on the PATH."""

import os
import signal
import subprocess
import sys

from usdtune import executable

if __name__ == "__main__":
    command = [str(executable()), *sys.argv[1:]]
    if sys.platform == "win32":
        # Ctrl-C reaches the command too, which must be left to tidy up.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
