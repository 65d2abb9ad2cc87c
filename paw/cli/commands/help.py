"""Lists the commands by theme, or shows one command's options."""

from argparse import ArgumentParser, Namespace

from paw.cli import catalogue, dispatch


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("command", metavar="COMMAND", nargs="*")


def run(args: Namespace) -> None:
    if args.command:
        dispatch.parser_for(dispatch.resolve(args.command[0])).parse_args([*args.command[1:], "-h"])
    print("Run AI coding CLIs side by side, each in its own git worktree, and land their work tested.\n")
    print("Usage: git paw [COMMAND] [OPTIONS]      With no command: start")
    for theme, commands in catalogue.GROUPS.items():
        print(f"\n{theme}:")
        for name, summary in commands.items():
            print(f"  {name:<12} {summary}")
    print("\nOptions:")
    print("  -h, --help     Show this list; after a command, its options")
    print("  -V, --version  Print the version")
    print("  --agent-mode   Never prompt, page or attach, and print JSON")
