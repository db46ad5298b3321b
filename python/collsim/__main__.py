"""The `collsim` command."""

import signal
import sys

from . import _native
from ._calls import PROGRAM


def main() -> int:
    # Python's own handler would wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(PROGRAM, sys.argv)


if __name__ == "__main__":
    sys.exit(main())
