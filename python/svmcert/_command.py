"""The `svmcert` command, which is the same code as the stand-alone binary."""

import signal
import sys

from . import _core


def main() -> int:
    if sys.argv[1:2] == ["export"]:
        print("error: only `python -m svmcert export` loads a saved estimator", file=sys.stderr)
        return 2
    # Python's own handler would only set a flag, which nothing reads until the command ends.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.command(["svmcert", *sys.argv[1:]])
