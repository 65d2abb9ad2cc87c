"""What the board's buttons ask for."""

from typing import Any

from paw.errors import PawError
from paw.mail import board as mail_board
from paw.ops import board, checkpoints, dashboard, prompts
from paw.review.patch import visible
from paw.system.text import one_line, plain
from paw.web.calls import Call
from paw.web.jobs import Job, Jobs

MAX_CHECKPOINTS = 50
_ON_AN_AGENT = "verify|land|pr|stop|restart|continue|remove|pick"


def repositories(call: Call) -> list[dict[str, str]]:
    """List the repositories in which a task can be added, whether or not they have a session now."""
    projects = call.repositories.listed()
    return [{"key": one.key, "name": visible(one.name), "path": visible(str(one.root))} for one in projects]


def choices(call: Call) -> board.Choices:
    return board.choices(call.project, call.caller)


def tell(call: Call) -> dict[str, str]:
    [told] = prompts.tell(*call.subject, call.words("text"))
    return {"state": told.state, "said": told.summary}


def answer(call: Call) -> dict[str, str]:
    question = mail_board.questions(call.project).get(call.text("question"))
    if not question:
        raise PawError("that question has been answered; tell the agent instead")
    agent = call.agent if call.has("agent") else None
    return {"said": dashboard.answer_question(call.project, call.caller, agent, question, call.words("text"))}


def dismiss(call: Call) -> None:
    dashboard.dismiss(call.project, call.caller, call.text("question"))


def undoable(call: Call) -> dict[str, Any]:
    """Describe the last landing and the newest checkpoints."""
    landing = None
    last = board.last_landing(call.project, call.caller)
    if last:
        landing = {"commit": last.new, "target": last.target, "branches": last.branches, "pushed": last.pushed}
    found = checkpoints.listed(call.project, call.caller)[:MAX_CHECKPOINTS]
    saved = [{"id": one.id, "branch": one.branch, "at": one.at, "reason": plain(one.reason)} for one in found]
    return {"landing": landing, "checkpoints": saved}


class Commands:
    """The actions that take long. Each becomes a job, whose progress the board shows."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def run(self, call: Call) -> Job:
        """Run a command on one agent. What lands or is pushed is the commit that the page showed."""
        command = call.matching("command", _ON_AN_AGENT)
        words = [command]
        if command in ("land", "pr"):
            words += ["--at", call.object_id("tip")]
        if command in ("land", "pr") and call.flag("untested"):
            words.append("--no-gates")
        if command == "remove" and call.flag("force"):
            words.append("--force")
        title = f"{command} {visible(call.agent.label)}"
        return self._jobs.start(call.project, title, [*words, "--", call.agent.branch])

    def add(self, call: Call) -> Job:
        text = call.words("text")
        words = ["add", "--background", "--prompt-file", "-"]
        for option in ("cli", "attempts", "host"):
            if call.text(option, ""):
                words.append(f"--{option}={call.text(option)}")
        if call.text("branch", ""):
            words += ["--", call.text("branch")]
        return self._jobs.start(call.project, f"add “{one_line(text, 40)}”", words, given=text)

    def compare(self, call: Call) -> Job:
        group = call.text("group")
        return self._jobs.start(call.project, f"compare {visible(group)}", ["compare", "--json", "--", group])

    def undo(self, call: Call) -> Job:
        """Restore a checkpoint, or take back the landing that the page showed."""
        if call.has("checkpoint"):
            branch = call.text("branch")
            words = ["undo", f"--to={call.text('checkpoint')}", "--", branch]
            return self._jobs.start(call.project, f"undo {visible(branch)}", words)
        last = board.last_landing(call.project, call.caller)
        if not last or last.new != call.object_id("landing"):
            raise PawError("that is no longer the last landing; look again")
        return self._jobs.start(call.project, "undo the last landing", ["undo", "--land"])
