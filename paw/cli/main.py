"""The entry point. `--version` is answered before anything else is imported."""

import sys

import paw


def main() -> int:
    if sys.argv[1:] in (["--version"], ["-V"], ["version"]):
        print(f"git-paw {paw.__version__}")
        return 0
    from paw.cli.dispatch import dispatch

    return dispatch(sys.argv[1:])
