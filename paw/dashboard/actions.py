"""What the keys do to the selected row. Each action holds on to its agent, never to a place in the table."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from paw.config.hosts import AUTO
from paw.dashboard import handover, preview
from paw.dashboard.cells import Span
from paw.dashboard.jobs import Jobs, Outcome
from paw.dashboard.line_editor import LineEditor
from paw.dashboard.picture import Repository, Row
from paw.dashboard.screen import Choosing, Page, Prompt, Screen
from paw.errors import PawError
from paw.ops import agents, dashboard, panes, prompts
from paw.panes import live
from paw.state.model import Agent
from paw.status import wording
from paw.system.text import one_line

_DIFF_STYLES = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}
_ADD = ["add", "--background", "--prompt-file", "-"]


class Actions:
    """`home` is the dashboard's own repository, if it has one."""

    def __init__(self, home: Repository | None, screen: Screen, jobs: Jobs) -> None:
        self.home = home
        self.screen = screen
        self.jobs = jobs
        self.last: Outcome | None = None
        self.history: list[str] = []  # what has been typed at prompts
        self.with_terminal: Callable[[], None] | None = None  # to be done once the dashboard has left the screen

    def go(self, row: Row) -> None:
        if not row.agent:
            self.describe(row)
            return
        project, caller = row.repository
        pane = panes.select(project, caller, row.agent)
        self.mark_read(row)
        here = live.look(project)
        if not here.tmux.holds_caller():
            self.with_terminal = partial(handover.attach, here.tmux, pane.session_id)
        elif all(part.id != os.environ.get("TMUX_PANE") for part in here.parts.values()):
            here.tmux.run("switch-client", "-t", pane.session_id)

    def mark_read(self, row: Row) -> None:
        if row.status and row.unread:
            project, caller = row.repository
            agents.mark_read(project, caller, row.status.agent, row.status.reply.text)

    def describe(self, row: Row) -> None:
        text = row.remark
        if row.status:
            text = "\n".join(wording.described(row.repository.project, row.status))
        self.screen.open(Page.of_text(row.label, text))
        self.mark_read(row)

    def read(self, row: Row) -> None:
        """Open all that the preview has, at its end."""
        found = self.screen.preview
        if not found or found.key != row.key or not self.screen.drawn.previewed:
            found = preview.Reader().read(row)
        self.screen.open(Page(f"{row.label}: {found.kind}", found.lines, from_end=True))
        self.mark_read(row)

    def tell(self, row: Row) -> None:
        project, caller = row.repository
        agent = _agent_of(row)

        def work(text: str) -> str:
            [told] = prompts.tell(project, caller, agent, text)
            return told.summary

        self._ask_text(f"Tell {row.label}", work)

    def answer(self, row: Row) -> None:
        """Answer the dialog at which an agent waits, or else its newest question."""
        if row.at_dialog:
            self._open_dialog(row)
        elif row.questions:
            self._answer_question(row)
        else:
            raise PawError(f"{row.label} has asked no question; t tells it something")

    def _open_dialog(self, row: Row) -> None:
        project, caller = row.repository
        agent = _agent_of(row)
        dialog = preview.dialog_of(row)
        if not dialog:
            raise PawError(f"no dialog is on the screen of {row.label}; ⏎ goes to its pane")
        if not dialog.choices:
            raise PawError(f"this dialog is answered in the pane of {row.label}; ⏎ goes there")

        def choose(key: str) -> None:
            work = partial(dashboard.answer_dialog, project, caller, agent, dialog, key)
            self.jobs.call(f"Answer {row.label}", work, self._report)

        page = Page(f"{_named(row, self.screen)} asks", preview.dialog_lines(dialog), from_end=True)
        self.screen.open(page, Choosing(dialog, choose))

    def _answer_question(self, row: Row) -> None:
        project, caller = row.repository
        question = list(row.questions.values())[-1]
        work = partial(dashboard.answer_question, project, caller, row.agent, question)
        self._ask_text(f"Answer {row.label}", work, question.text)

    def add(self, row: Row | None) -> None:
        repository = self._repository(row)
        title = f"New task in {repository.project.name}" if self.screen.everywhere else "New task"
        self.screen.prompt = Prompt(title, partial(self._add, repository), LineEditor("", self.history))

    def add_in_editor(self, row: Row | None) -> None:
        repository = self._repository(row)

        def write() -> None:
            text = handover.edit_text("")
            if not text:
                raise PawError("the text is empty, so no task was added")
            self.history.append(text)
            self._add(repository, text)

        self.with_terminal = write

    def add_attempts(self, row: Row | None) -> None:
        """Ask how many rival attempts there are to be, and then for their task."""
        repository = self._repository(row)

        def ask_task(attempts: str) -> None:
            add = partial(self._add, repository, flags=[f"--attempts={attempts}"])
            self.screen.prompt = Prompt(f"Task for the attempts ({attempts})", add, LineEditor("", self.history))

        self.screen.prompt = Prompt("Attempts (a number, or CLIs as in claude,codex)", ask_task, LineEditor("", []))

    def add_on_host(self, row: Row | None) -> None:
        """Ask for a machine, and then for the task that is to run there."""
        repository = self._repository(row)
        repository.project.reload()
        hosts = [name for name, host in repository.project.config.hosts.items() if host.max_agents]
        if not hosts:
            raise PawError("no other machine takes agents; `git paw host add NAME` adds one")
        choices = [*hosts, AUTO]

        def ask_task(answer: str) -> None:
            host = answer.strip()
            if host not in choices:
                raise PawError(f"there is no host '{one_line(host, 40)}'; choose from {', '.join(choices)}")
            add = partial(self._add, repository, flags=[f"--host={host}"])
            self.screen.prompt = Prompt(f"New task on {host}", add, LineEditor("", self.history))

        self.screen.prompt = Prompt(f"Host ({', '.join(choices)})", ask_task, LineEditor("", choices[::-1]))

    def _add(self, repository: Repository, text: str, flags: Sequence[str] = ()) -> None:
        title = f"add “{one_line(text, 30)}”"
        self.jobs.command(repository.project, title, [*_ADD, *flags], partial(self._report_with_text, text), given=text)

    def compare(self, row: Row) -> None:
        """Rank the attempts of the row's group, and open the ranking if no prompt or page is open by then."""

        def show(outcome: Outcome) -> None:
            self._report(outcome)
            if not (outcome.failed or self.screen.prompt or self.screen.page):
                self.screen.notice = None
                self.screen.open(Page.of_text(f"Attempts at {group}", outcome.text.rstrip()))

        group = _group_of(row)
        self._run("compare", row, "--quiet", then=show)

    def pick(self, row: Row) -> None:
        group = _group_of(row)
        self._confirm(f"Keep {_named(row, self.screen)} and remove the other attempts at {group}?", "pick", row)

    def edit_draft(self, prompt: Prompt) -> None:
        """Let the person go on with a prompt's text in their editor, and then bring it back to the prompt."""

        def edit() -> None:
            text = handover.edit_text(prompt.draft.text if prompt.draft else "")
            self.screen.prompt = prompt._replace(draft=LineEditor(text, self.history))

        self.with_terminal = edit

    def review(self, row: Row) -> None:
        self.with_terminal = partial(handover.review, row.repository.project, _fresh_agent(row))

    def shell(self, row: Row) -> None:
        self.with_terminal = partial(handover.shell, row.repository.project, _reachable_agent(row))

    def edit(self, row: Row) -> None:
        self.with_terminal = partial(handover.edit_worktree, row.repository.project, _reachable_agent(row))

    def go_on(self, row: Row) -> None:
        self._run("continue", row)

    def diff(self, row: Row) -> None:
        def show(outcome: Outcome) -> None:
            if outcome.failed or self.screen.prompt or self.screen.choosing:
                self._report(outcome)
                return
            lines = outcome.text.rstrip("\n").split("\n") if outcome.text else ["No changes."]
            self.screen.open(Page(outcome.title, [Span(line, _diff_style(line)) for line in lines]))

        self._run("diff", row, then=show)

    def verify(self, row: Row) -> None:
        self._run("verify", row)

    def land(self, row: Row) -> None:
        """Land the commit that the row is about, and nothing that the agent has committed since."""
        base = _agent_of(row).base
        tip = _tip_of(row)
        name = f"{_named(row, self.screen)} at {tip[:7]}"
        if _has_gates(row):
            self._confirm(f"Test {name} and land it on {base}?", "land", row, f"--at={tip}")
        else:
            question = f"No gate is set. Land UNTESTED on {base}: {name}?"
            self._confirm(question, "land", row, f"--at={tip}", "--no-gates")

    def propose(self, row: Row) -> None:
        """Push the commit that the row is about. Nothing is pushed if the branch has moved on from it."""
        tip = _tip_of(row)
        name = f"{_named(row, self.screen)} at {tip[:7]}"
        if _has_gates(row):
            self._confirm(f"Test {name}, push it and open or update its pull request?", "pr", row, f"--at={tip}")
        else:
            question = f"No gate is set. Push UNTESTED for a pull request: {name}?"
            self._confirm(question, "pr", row, f"--at={tip}", "--no-gates")

    def sync(self, row: Row | None) -> None:
        project = self._repository(row).project
        title = f"sync {project.name}"

        def start(_: str) -> None:
            if not self.jobs.is_running(title):
                self.jobs.command(project, title, ["sync"], self._report)

        self.screen.prompt = Prompt(f"Fetch, and bring the agents of {project.name} up to date?", start)

    def stop(self, row: Row) -> None:
        self._confirm(f"Stop {_named(row, self.screen)}?", "stop", row)

    def restart(self, row: Row) -> None:
        self._confirm(f"Restart {_named(row, self.screen)}?", "restart", row)

    def remove(self, row: Row) -> None:
        name = _named(row, self.screen)
        if not row.agent and row.questions:
            [key] = row.questions
            project, caller = row.repository
            question = f"Dismiss “{one_line(row.remark)}”?"
            self.screen.prompt = Prompt(question, lambda _: dashboard.dismiss(project, caller, key))
        elif row.status and row.status.git.dirty:
            self._confirm(f"Remove {name}? Its uncommitted changes go into a checkpoint.", "remove", row, "--force")
        else:
            self._confirm(f"Remove {name} and its worktree?", "remove", row)

    def show_gates(self, row: Row | None) -> None:
        from paw.dashboard import gate_page  # it would slow the first screen

        self.screen.open(gate_page.page(self._repository(row), row))

    def show_output(self) -> None:
        if not self.last:
            raise PawError("no action has finished yet")
        self.screen.open(Page.of_text(self.last.title, self.last.text.rstrip(), from_end=True))

    def _repository(self, row: Row | None) -> Repository:
        """Return the repository of the selected row, or else the dashboard's own."""
        repository = row.repository if row else self.home
        if not repository:
            raise PawError("no repository is selected; run `git paw start` in one")
        return repository

    def _ask_text(self, title: str, work: Callable[[str], str], about: str = "") -> None:
        def send(text: str) -> None:
            self.jobs.call(title, lambda: work(text), partial(self._report_with_text, text))

        self.screen.prompt = Prompt(title, send, LineEditor("", self.history), about)

    def _confirm(self, question: str, command: str, row: Row, *flags: str) -> None:
        _agent_of(row)
        self.screen.prompt = Prompt(question, lambda _: self._run(command, row, *flags))

    def _run(self, command: str, row: Row, *flags: str, then: Callable[[Outcome], None] | None = None) -> None:
        """Run a command on an agent, in a process that outlives the dashboard, unless it is running already."""
        title = f"{command} {_named(row, self.screen)}"
        if self.jobs.is_running(title):
            return
        words = [command, *flags, "--", _fresh_agent(row).branch]
        self.jobs.command(row.repository.project, title, words, then or self._report)

    def _report_with_text(self, text: str, outcome: Outcome) -> None:
        """Report an outcome. After a failure its output has what was typed, so that this is not lost."""
        self._report(outcome)
        if outcome.failed:
            self.last = outcome._replace(text=f"{outcome.text.rstrip()}\n\n{text}")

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


def _tip_of(row: Row) -> str:
    _agent_of(row)
    if not row.status or not row.status.git.tip:
        raise PawError(f"{row.label} has no commits yet")
    return row.status.git.tip


def _group_of(row: Row) -> str:
    group = _agent_of(row).group
    if not group:
        raise PawError(f"{row.label} has no rivals; B gives a task to several attempts")
    return group


def _fresh_agent(row: Row) -> Agent:
    """Return a row's agent, and never a later one on the same branch."""
    return row.repository.project.fresh(_agent_of(row))


def _reachable_agent(row: Row) -> Agent:
    """Return a row's agent for a key that needs its machine at once."""
    if row.status and row.state == live.UNREACHABLE:
        raise PawError(row.status.host_trouble)
    return _fresh_agent(row)


def _named(row: Row, screen: Screen) -> str:
    if screen.everywhere:
        return f"{row.label} of {row.repository.project.name}"
    return row.label


def _has_gates(row: Row) -> bool:
    from paw.gates import gates  # it would slow the first screen

    project = row.repository.project
    project.reload()
    return bool(gates.configured(project))


def _diff_style(line: str) -> str:
    for start, style in _DIFF_STYLES.items():
        if line.startswith(start):
            return style
    return ""
