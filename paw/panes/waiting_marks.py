"""Marks the panes of waiting agents, and the windows that hold them. Only their own options are set."""

from collections.abc import Mapping

from paw.system.tmux import Command, Tmux, literal, script

MARK = "▲ waiting"
_TITLED = f"{MARK}: "
_FACTS = "#{pane_id}\t#{window_id}\t#{@paw_repo}\t#{@paw_mark}\t#{@paw_flagged}\t#{pane_title}"
# A theme's own colours would hide a style, so the window's label gets a badge as well.
_BADGE = "#[fg=black,bg=yellow,bold] ▲ #[default]"
_FORMATS = ("window-status-format", "window-status-current-format")
_STYLE = {"window-status-style": "fg=black,bg=yellow,bold", "@paw_flagged": "1"}


def show(tmux: Tmux, repo: str, waiting: Mapping[str, bool]) -> None:
    """Mark these panes and no other of the repository's. The value says whether the title may change too."""
    rows = [line.split("\t", 5) for line in tmux.run("list-panes", "-a", "-F", _FACTS).out.split("\n")]
    commands: list[Command] = []
    flagged, wanted = set(), set()
    for pane, window, _, mark, flag, title in (row for row in rows if len(row) == 6 and row[2] == repo):
        flagged |= {window} if flag else set()
        wanted |= {window} if pane in waiting else set()
        if bool(mark) != (pane in waiting):
            change = ["-u", "@paw_mark"] if mark else ["@paw_mark", MARK]
            commands.append(["set-option", "-p", "-t", pane, *change])
        if title != (fitting := _TITLED * waiting.get(pane, False) + title.removeprefix(_TITLED)):
            commands.append(["select-pane", "-t", pane, "-T", literal(fitting)])
    for window in flagged - wanted:
        commands += [["set-option", "-w", "-u", "-t", window, name] for name in (*_FORMATS, *_STYLE)]
    if wanted - flagged:
        usual = {name: tmux(["show-options", "-gwv", name]).removesuffix("\n") for name in _FORMATS}
        options = {name: _BADGE + label for name, label in usual.items()} | _STYLE
        commands += [["set-option", "-w", "-t", at, *pair] for at in wanted - flagged for pair in options.items()]
    if commands:
        tmux.attempt("\n".join(map(script, commands)))
