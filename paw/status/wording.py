"""An entry of the listing, put into words for `list`, `info` and the dashboard."""

import time

from paw.mail import board
from paw.state.project import Project
from paw.status import interruptions, overview
from paw.status.listing import Entry
from paw.system.text import age, one_line


def remark(entry: Entry) -> str:
    """Put whatever else a person is needed for before the overview's remark."""
    parts = []
    if entry["questions"] and entry["waiting_on"] != "question":
        parts.append(f"question: {entry['questions'][-1]}")
    if entry["mail_held"]:
        parts.append("other agents woke it too often, so their messages wait until you tell it something")
    if str(entry["phase"]).startswith("stuck-") and not entry["interrupted"]:
        parts.append(entry["phase"])
    if entry["reported"] in ("blocked", "verified") and entry["state"] not in ("working", "landed"):
        parts.append(entry["reported"])
    parts.append(overview.remark(entry))
    return "; ".join(part for part in parts if part)


def work(entry: Entry) -> str:
    """Such as `2 ahead, dirty`."""
    return ", ".join(filter(None, [entry["ahead"] and f"{entry['ahead']} ahead", entry["dirty"] and "dirty"]))


def pull_request(entry: Entry) -> str:
    return str(board.PullRequest(**entry["pr"])) if entry["pr"] else ""


def described(project: Project, entry: Entry) -> list[str]:
    """All that is known of one agent, as a person would read it."""
    now = time.time()
    clashes = [
        f"{other}: {', '.join(collision.files)}"
        for collision in board.collisions(project).all()
        if entry["branch"] in collision.branches
        for other in collision.branches
        if other != entry["branch"]
    ]
    cut_off = entry["interrupted"] and interruptions.described(entry["interrupted"], entry["interruption_detail"])
    shown = {
        "Branch": entry["branch"],
        "Name": entry["name"],
        "Id": entry["agent_id"],
        "State": f"{entry['state']} ({age(now - entry['state_since'])})",
        "Interrupted": cut_off,
        "Waiting for": entry["waiting_on"] == "dialog" and entry["waiting_for"],
        "Question": "\n".join(entry["questions"]),
        "Note": entry["note"],
        "Done": entry["done"] and "it has said so",
        "Reported": ", ".join(filter(None, [entry["reported"], entry["phase"]])),
        "Exit status": entry["exit_code"],
        "Mail": entry["queued_messages"] and f"{entry['queued_messages']} queued" + ", held" * entry["mail_held"],
        "Base": entry["base"],
        "Work": work(entry) or (entry["dirty"] is False and "no changes"),
        "Conflicts": "\n".join(clashes),
        "PR": entry["pr"] and f"{pull_request(entry)} {entry['pr']['review']} {entry['pr']['url']}",
        "Worktree": entry["worktree_path"],
        "CLI": entry["cli"] + ", headless" * entry["headless"],
        "Model": entry["model"],
        "Session": entry["cli_session_id"],
        "Tokens": entry.get("tokens") and f"{entry['tokens']:,}" + "~" * entry["tokens_approximate"],
        "Pane": entry["pane_id"],
        "Parent": entry["parent"],
        "After": ", ".join(entry["after"]),
        "Starred": entry["starred"] and "yes",
        "Created": f"{age(now - entry['created_at'])} ago",
        "Task": (task := project.tasks.get(entry["agent_id"])) and one_line(task.prompt, 600),
    }
    return [
        f"{'' if number else name + ':':<12} {line}"
        for name, value in shown.items()
        if value
        for number, line in enumerate(str(value).split("\n"))
    ]
