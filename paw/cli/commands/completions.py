"""Prints the script that makes a shell ask git-paw for completions.

Examples:
  git paw completions bash > ~/.local/share/bash-completion/completions/git-paw
  git paw completions zsh > "${fpath[1]}/_git-paw"
  git paw completions fish > ~/.config/fish/conf.d/git-paw.fish
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

SHELLS = ("bash", "elvish", "fish", "powershell", "zsh")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", metavar="SHELL", choices=SHELLS, help=", ".join(SHELLS))


def run(args: Namespace) -> None:
    print((Path(__file__).parent.parent / "shells" / args.shell).read_text(encoding="utf-8"), end="")
