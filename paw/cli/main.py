"""The entry point. `--version` is answered before anything else is imported."""

import sys

import paw


def main() -> int:
    if sys.argv[1:] not in (["--version"], ["-V"], ["version"]):
        import os

        from paw.cli.dispatch import dispatch

        # All is written by the time that returns, and taking the interpreter apart would keep the caller waiting.
        os._exit(dispatch(sys.argv[1:]))
    print(f"git-paw {paw.__version__}")
    return 0
