"""`python -m svmcert`: the `svmcert` command, and `export`, which alone loads a pickle."""

import sys

if __name__ == "__main__":
    if sys.argv[1:2] == ["export"]:
        from ._saved import main
    else:
        from ._command import main
    sys.exit(main())
