"""Writes the two reference pages from the code: `bin/docs`. test_docs.py fails when they are out of date."""

import argparse

from paw.cli import catalogue, dispatch
from paw.config import template
from tests.world import ROOT

COMMANDS = """\
# Commands

Made from the code by `bin/docs`. `git paw help COMMAND` shows the same; git takes `git paw --help` for a
man page, so use `-h`. With no command, `git paw` is `git paw start`. Aliases: {aliases}.
"""
CONFIGURATION = """\
# Configuration

There are two optional TOML files: your own (see [Where things are](security.md#where-things-are)), and
`.git-paw/config.toml` in the main checkout, which wins. The repository's `[specs]`, `[logging]`, `[layout]`,
`[broker]`, `[dashboard]`, `[supervisor]` and `[opsx]` replace yours whole. Other tables merge key by key,
and CLIs, presets, triggers and MCP servers by name. A tracked file needs [consent](security.md) before it
can run anything. An unknown key is ignored, with a warning that names the nearest known one. A file may be 1 MiB.

`git paw config show` prints what is in force, and `config diff` how that differs from the defaults.
This is the file that `config reset` and `init` write; `bin/docs` copies it here.

```toml
{template}```
"""


def usage(action):
    value = action.metavar or (action.choices and "|".join(map(str, action.choices))) or action.dest.upper()
    if isinstance(value, tuple):
        value = " ".join(value)
    if not action.option_strings:
        return {"?": "[{}]", "*": "[{}…]", "+": "{}…"}.get(action.nargs, "{}").format(value)
    return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")


def described(parser, name, summary):
    # argparse has no public way to list a parser's arguments.
    actions = [one for one in parser._actions if one.dest != "help" and one.help != argparse.SUPPRESS]
    verbs = [one for one in actions if isinstance(one, argparse._SubParsersAction)]
    plain = [one for one in actions if one not in verbs]
    words = [usage(one) for one in plain if not one.option_strings]
    words += ["[--json]"] * any(one.dest == "json" for one in plain)
    yield f"\n**`{' '.join([name, *words])}`**: {summary.rstrip('.')}.\n"
    if options := [one for one in plain if one.option_strings and one.dest != "json"]:
        yield "\n"
        yield from (f"- `{usage(one)}`{f': {one.help}' if one.help else ''}\n" for one in options)
    for group in verbs:
        for verb in group._choices_actions:
            yield from described(group.choices[verb.dest], f"{name} {verb.dest}", verb.help)


def pages():
    aliases = ", ".join(f"`{alias}` for `{name}`" for alias, name in catalogue.ALIASES.items())
    parts = [COMMANDS.format(aliases=aliases)]
    for theme, commands in catalogue.GROUPS.items():
        parts.append(f"\n## {theme}\n")
        for name, summary in commands.items():
            parts += described(dispatch.parser_for(name), name, summary)
    return {
        ROOT / "docs/commands.md": "".join(parts),
        ROOT / "docs/configuration.md": CONFIGURATION.format(template=template.text()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
