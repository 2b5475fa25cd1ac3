"""`python -m stepscope` becomes the program, for an installation whose bin is not on PATH."""

import os
import signal
import sys

from stepscope import _files

if __name__ == "__main__":
    # Python ignores these, which the program and a job under it would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(_files.PROGRAM, [_files.PROGRAM, *sys.argv[1:]])
    except OSError as error:
        print(f"stepscope: {_files.PROGRAM} does not start: {error.strerror}", file=sys.stderr)
        sys.exit(2)
