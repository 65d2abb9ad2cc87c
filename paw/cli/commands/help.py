"""Shows the commands of an ordinary day on one screen, or all of them by theme, or one command's options."""

from argparse import ArgumentParser, Namespace

from paw.cli import catalogue, dispatch

_PURPOSE = "Run AI coding CLIs side by side, each in its own worktree; land their work."
_USAGE = "Usage: git paw [COMMAND] [OPTIONS]      With no command: start"
_DAILY = ("init", "start", "add", "list", "attach", "tell", "exec", "review", "diff", "land", "pr", "undo", "purge")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("command", metavar="COMMAND", nargs="*", help="a command, or a theme such as agents")
    parser.add_argument("-a", "--all", action="store_true", help="list every command")


def run(args: Namespace) -> None:
    themes = {_word_for(theme): theme for theme in catalogue.GROUPS}
    if args.all or args.command == ["all"]:
        _show_all()
    elif not args.command:
        _show_daily()
    elif args.command[0] in themes:
        _show_theme(themes[args.command[0]])
    else:
        parser = dispatch.parser_for(dispatch.resolve(args.command[0]))
        parser.parse_args([*args.command[1:], "-h"])


def _show_daily() -> None:
    print(f"{_PURPOSE}\n{_USAGE}\n")
    for name in _DAILY:
        print(f"  {name:<8} {catalogue.COMMANDS[name]}")
    themes = ", ".join(_word_for(theme) for theme in list(catalogue.GROUPS)[1:])
    print('\nTry: git paw add -p "Add CSV export", or see it at work with git paw demo\n')
    print("git paw help COMMAND   Its options")
    print(f"git paw help THEME     {themes}")
    print(f"git paw help --all     All {len(catalogue.COMMANDS)} commands")


def _show_all() -> None:
    print(f"{_PURPOSE}\n{_USAGE}\n")
    for theme in catalogue.GROUPS:
        _show_theme(theme)
        print()
    print("Options:")
    print("  -h, --help     Show the daily commands; after a command, its options")
    print("  -V, --version  Print the version")
    print("  --agent-mode   Never prompt, page or attach, and print JSON")


def _show_theme(theme: str) -> None:
    print(f"{theme}:")
    for name, summary in catalogue.GROUPS[theme].items():
        print(f"  {name:<12} {summary}")


def _word_for(theme: str) -> str:
    return theme.lower().replace(" ", "")
