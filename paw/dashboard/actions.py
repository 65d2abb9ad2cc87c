"""What the keys do to the selected row. Each action holds on to its agent, never to a place in the table."""

import os
from collections.abc import Callable

from paw.dashboard.cells import Span
from paw.dashboard.feed import Row
from paw.dashboard.jobs import Jobs, Outcome
from paw.dashboard.screen import Page, Prompt, Screen
from paw.errors import PawError
from paw.ops import dashboard, prompts, reports
from paw.panes import layout, live
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import wording
from paw.system.text import one_line

_DIFF_STYLES = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}


class Actions:
    def __init__(self, project: Project, caller: Caller, screen: Screen, jobs: Jobs) -> None:
        self.project = project
        self.caller = caller
        self.screen = screen
        self.jobs = jobs
        self.last: Outcome | None = None
        self.destination: str | None = None  # a tmux session to attach to, where the dashboard is outside it

    def go(self, row: Row) -> None:
        if not row.agent:
            self.describe(row)
            return
        here = live.look(self.project)
        pane = here.parts.get(row.agent.id)
        if not pane:
            raise PawError(f"{row.label} has no pane ({row.state}); r restarts it")
        here.tmux(*layout.focusing(pane))
        if not here.tmux.holds_caller():
            self.destination = pane.session_id
        elif all(part.id != os.environ.get("TMUX_PANE") for part in here.parts.values()):
            here.tmux.run("switch-client", "-t", pane.session_id)

    def describe(self, row: Row) -> None:
        text = row.remark
        if row.status:
            text = "\n".join(wording.described(self.project, row.status))
        self.screen.page = Page.of_text(row.label, text)

    def tell(self, row: Row) -> None:
        agent = _agent_of(row)

        def work(text: str) -> str:
            [told] = prompts.tell(self.project, self.caller, agent, text)
            return told.summary

        self._ask_text(f"Tell {row.label}", work)

    def answer(self, row: Row) -> None:
        if not row.questions:
            hint = "⏎ goes to its dialog" if row.state == "waiting" else "t tells it something"
            raise PawError(f"{row.label} has asked no question; {hint}")
        question = list(row.questions.values())[-1]

        def work(text: str) -> str:
            agent = self.project.fresh(row.agent) if row.agent else None
            asker = agent.branch if agent else question.agent_id
            seq = reports.answer(self.project, self.caller, asker, text, question.text).seq
            if not agent or not seq:
                return "published"
            return prompts.await_delivery(self.project, self.caller, agent, seq).summary

        self._ask_text(f"Answer {row.label}", work, question.text)

    def go_on(self, row: Row) -> None:
        self._run("continue", _agent_of(row))

    def diff(self, row: Row) -> None:
        def show(outcome: Outcome) -> None:
            if outcome.failed or self.screen.prompt:
                self._report(outcome)
                return
            lines = outcome.text.rstrip("\n").split("\n") if outcome.text else ["No changes."]
            self.screen.page = Page(outcome.title, [Span(line, _diff_style(line)) for line in lines])

        self._run("diff", _agent_of(row), then=show)

    def verify(self, row: Row) -> None:
        self._run("verify", _agent_of(row))

    def land(self, row: Row) -> None:
        from paw.gates import gates

        agent = _agent_of(row)
        self.project.reload()
        if gates.configured(self.project):
            self._confirm(f"Test {row.label} and land it on {agent.base}?", "land", agent)
        else:
            self._confirm(f"No gate is set. Land UNTESTED on {agent.base}: {row.label}?", "land", agent, "--no-gates")

    def stop(self, row: Row) -> None:
        self._confirm(f"Stop {row.label}?", "stop", _agent_of(row))

    def restart(self, row: Row) -> None:
        self._confirm(f"Restart {row.label}?", "restart", _agent_of(row))

    def remove(self, row: Row) -> None:
        if row.state == "review" and row.questions:
            question = f"Dismiss “{one_line(row.remark)}”?"
            self.screen.prompt = Prompt(question, lambda _: dashboard.dismiss(self.project, self.caller, row.key))
        elif row.status and row.status.git.dirty:
            question = f"Remove {row.label}? Its uncommitted changes go into a checkpoint."
            self._confirm(question, "remove", _agent_of(row), "--force")
        else:
            self._confirm(f"Remove {row.label} and its worktree?", "remove", _agent_of(row))

    def show_output(self) -> None:
        if not self.last:
            raise PawError("no action has finished yet")
        self.screen.page = Page.of_text(self.last.title, self.last.text.rstrip(), from_end=True)

    def _ask_text(self, title: str, work: Callable[[str], str], about: str = "") -> None:
        def send(text: str) -> None:
            def done(outcome: Outcome) -> None:
                if outcome.failed:  # so that what was typed is not lost
                    outcome = outcome._replace(text=f"{outcome.text}\n{text}")
                self._report(outcome)

            self.jobs.call(title, lambda: work(text), done)

        self.screen.prompt = Prompt(title, send, "", about)

    def _confirm(self, question: str, command: str, agent: Agent, *flags: str) -> None:
        self.screen.prompt = Prompt(question, lambda _: self._run(command, agent, *flags))

    def _run(self, command: str, agent: Agent, *flags: str, then: Callable[[Outcome], None] | None = None) -> None:
        """Run a command on an agent, in a process that outlives the dashboard, unless it is running already."""
        title = f"{command} {agent.label}"
        if self.jobs.is_running(title):
            return
        words = [command, *flags, "--", self.project.fresh(agent).branch]
        self.jobs.command(title, words, then or self._report)

    def _report(self, outcome: Outcome) -> None:
        self.last = outcome
        verdict = f"✓ {outcome.title}"
        style = "green"
        if outcome.failed:
            verdict = f"✗ {outcome.title} failed"
            style = "bold_red"
        said = outcome.text.strip()
        if "\n" in said:
            self.screen.notice = Span(f"{verdict}; o shows what it said", style)
        else:
            self.screen.notice = Span(f"{verdict}: {said}", style)


def _agent_of(row: Row) -> Agent:
    if not row.agent:
        raise PawError(f"{row.label} is not an agent of this session")
    return row.agent


def _diff_style(line: str) -> str:
    for start, style in _DIFF_STYLES.items():
        if line.startswith(start):
            return style
    return ""
