"""The entry point. `--version` is answered before anything else is imported."""

import sys

import paw


def main() -> int:
    if sys.argv[1:] in (["--version"], ["-V"], ["version"]):
        print(f"git-paw {paw.__version__}")
        return 0
    import os

    from paw.cli.dispatch import dispatch

    status = dispatch(sys.argv[1:])
    # Everything is written and closed by now, and taking the interpreter apart would only keep the caller waiting.
    os._exit(status)
