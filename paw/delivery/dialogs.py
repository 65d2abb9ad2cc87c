"""Shows the person an agent's dialog away from its pane, and takes their choice to that dialog and no other."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.ai_clis import registry, screen
from paw.ai_clis.profile import Look
from paw.delivery import allow_once, screens
from paw.errors import PawError
from paw.link.calls import beside_agent
from paw.panes import live
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import processes
from paw.system.text import one_line, plain
from paw.system.tmux import Pane, Tmux

_YES_OR_NO = r"(?i)[\[(]\s*y(es)?\s*[/|]\s*no?\b[^\])]*[\])][\s:?>]*$|\(y\)es.*\(n\)o"


class Identity(NamedTuple):
    """What tells a dialog from the next one, even if that asks the same."""

    launch: str
    since: float  # when the agent began to wait
    text: str  # the whole screen, less what blinks and what marks the highlight


class Dialog(NamedTuple):
    identity: Identity
    lines: Sequence[str]  # what the person is shown
    tail: list[str]  # the end of the screen, which has the question
    choices: Mapping[str, str]  # by the key that takes each; none if it must be answered in its pane


def read(project: Project, tmux: Tmux, agent: Agent, pane: Pane) -> Dialog | None:
    """Return the dialog that an agent's pane shows now, if any."""
    sight = screens.capture(tmux, [pane]).get(pane.id)
    look = registry.look(project.config, agent)
    if not sight or screen.read(sight.screen, look, still=False).shows != "dialog":
        return None
    lines = [plain(line).rstrip() for line in sight.screen.lines]
    tail = sight.screen.tail
    identity = Identity(pane.launch, agent.activity.since, _steady_text(lines))
    if not agent.headless:  # its menu has no edge, so any rule there is part of what is to be allowed
        lines = _from_top_edge(lines)
    return Dialog(identity, lines, tail, _choices(tail, look))


@beside_agent
def present(project: Project, agent: Agent) -> Dialog | None:
    """Return the dialog at which an agent waits at this moment, if it does."""
    here = live.look(project)
    view = here.of(project.fresh(agent))
    if not view.pane or not view.running:
        return None
    return read(project, here.tmux, view.agent, view.pane)


@beside_agent
def answer(project: Project, agent: Agent, shown: Dialog, key: str) -> str:
    """Take the choice that has this key, provided that the dialog is still the one `shown`. Return its words."""
    if key not in shown.choices:
        raise PawError(f"the dialog has no choice {key}")
    look = registry.look(project.config, agent)
    with project.lock(f"approve-{agent.id}", 10):
        here = live.look(project)
        view = here.of(project.fresh(agent))
        if not view.pane or not view.running:
            raise PawError(f"the CLI of {agent.label} is not running, so nothing was sent")
        reads_lines = processes.line_buffered(view.pane.tty)
        now = read(project, here.tmux, view.agent, view.pane)
        if not now or now.identity != shown.identity:
            raise PawError("that dialog has gone or changed, so nothing was sent")
        if not allow_once.send_choice(here.tmux, view.pane, look, now.tail, key, reads_lines):
            raise PawError(f"it was sent {key}, but the dialog is still open; go on in its pane")
    return shown.choices[key]


def _from_top_edge(lines: list[str]) -> list[str]:
    """Leave out what stands above the rule or box that opens a menu's dialog.

    Only a rule across the whole screen counts. One in the command that is to be allowed is indented.
    """
    first_choices = [row for row, line in enumerate(lines) if re.match(r"\W*1[.)\]]\s", line)]
    if not first_choices:
        return lines
    widest = max(map(len, lines))
    for row in reversed(range(first_choices[-1])):
        if len(lines[row]) == widest and re.fullmatch("╭?─+╮?", lines[row]):
            return lines[row:]
    return lines


def _steady_text(lines: Sequence[str]) -> str:
    """Keep every letter and every ASCII sign, since `>` and `>>` are different commands."""
    return re.sub(r"[^\w!-~]", "", "".join(lines))


def _choices(tail: list[str], look: Look) -> dict[str, str]:
    """List the choices that one key takes. Whether to trust a folder is decided in the CLI itself."""
    if not tail or allow_once.asks_for_trust(tail):
        return {}
    if not look.footer_lines and re.search(_YES_OR_NO, tail[-1]):
        return {"y": "yes", "n": "no"}
    options = allow_once.options(tail)
    if look.footer_lines and not any(option.highlighted for option in options):
        return {}  # a numbered list in the conversation, above a dialog of another kind
    return {option.number: _label(option, tail) for option in options}


def _label(option: allow_once.Option, tail: list[str]) -> str:
    """Return an option's first line. Its whole label takes in whatever stands below it."""
    for line in reversed(tail):
        found = re.match(rf"\W*{option.number}[.)\]]\s+(.*)", line)
        if found:
            return one_line(found[1], 80)
    return one_line(option.label, 80)
