"""Marks the panes of waiting agents, and the windows that hold them. Only their own options are set."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from paw.system.tmux import Command, Tmux, literal, script

MARK = "▲ waiting"
_TITLE_PREFIX = f"{MARK}: "
# A theme's own colours would hide a style, so the window's label gets a badge as well.
_BADGE = "#[fg=black,bg=yellow,bold] ▲ #[default]"
_LABEL_OPTIONS = ("window-status-format", "window-status-current-format")
_STYLE_OPTIONS = {"window-status-style": "fg=black,bg=yellow,bold", "@paw_flagged": "1"}
_FORMAT = "#{pane_id}\t#{window_id}\t#{@paw_repo}\t#{@paw_mark}\t#{@paw_flagged}\t#{pane_title}"


class _Pane(NamedTuple):
    id: str
    window: str
    repo: str
    mark: str
    window_is_marked: str
    title: str


def show(tmux: Tmux, repo: str, waiting: Mapping[str, bool]) -> None:
    """Mark these panes and no other of the repository's. The value says whether the title may change too."""
    panes = _list_panes(tmux, repo)
    commands = []
    for pane in panes:
        commands += _marking_pane(pane, waiting)

    marked = {pane.window for pane in panes if pane.window_is_marked}
    wanted = {pane.window for pane in panes if pane.id in waiting}
    commands += _unmarking_windows(marked - wanted)
    commands += _marking_windows(tmux, wanted - marked)
    if commands:
        tmux.attempt("\n".join(map(script, commands)))


def _list_panes(tmux: Tmux, repo: str) -> list[_Pane]:
    """List the repository's panes with their present marks."""
    listing = tmux.run("list-panes", "-a", "-F", _FORMAT).out
    count = len(_Pane._fields)
    panes = []
    for line in listing.split("\n"):
        fields = line.split("\t", count - 1)
        if len(fields) == count:
            panes.append(_Pane(*fields))
    return [pane for pane in panes if pane.repo == repo]


def _marking_pane(pane: _Pane, waiting: Mapping[str, bool]) -> list[Command]:
    """Return the commands that correct a pane's mark and title, if they are wrong."""
    commands: list[Command] = []
    if pane.id in waiting and not pane.mark:
        commands.append(["set-option", "-p", "-t", pane.id, "@paw_mark", MARK])
    elif pane.mark and pane.id not in waiting:
        commands.append(["set-option", "-p", "-t", pane.id, "-u", "@paw_mark"])

    title = pane.title.removeprefix(_TITLE_PREFIX)
    if waiting.get(pane.id):
        title = _TITLE_PREFIX + title
    if title != pane.title:
        commands.append(["select-pane", "-t", pane.id, "-T", literal(title)])
    return commands


def _marking_windows(tmux: Tmux, windows: Collection[str]) -> list[Command]:
    """Return the commands that add the badge to these windows' usual labels."""
    if not windows:
        return []
    options = {}
    for name in _LABEL_OPTIONS:
        usual = tmux(["show-options", "-gwv", name]).removesuffix("\n")
        options[name] = _BADGE + usual
    options |= _STYLE_OPTIONS

    commands: list[Command] = []
    for window in windows:
        for name, value in options.items():
            commands.append(["set-option", "-w", "-t", window, name, value])
    return commands


def _unmarking_windows(windows: Collection[str]) -> list[Command]:
    commands: list[Command] = []
    for window in windows:
        for name in (*_LABEL_OPTIONS, *_STYLE_OPTIONS):
            commands.append(["set-option", "-w", "-u", "-t", window, name])
    return commands
