"""Reviews an agent's commits. With no option it opens them on the terminal; press ? there for the keys.

Sending comments or approving records the commit as reviewed, and
`git paw diff --since-review` starts from there.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, file_names, options, terminal
from paw.ops import agents, review
from paw.review import comments
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import counted

_STATES = {
    None: "not reviewed yet",
    "approved": "approved",
    "commented": "commented on",
    "changed": "changed since your last review",
}


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument(
        "--comment",
        nargs=2,
        action="append",
        default=[],
        metavar=("FILE:LINE", "TEXT"),
        help="comment on a line; repeat it, and all go as one message",
    )
    parser.add_argument("--send", action="store_true", help="send the comments that you have left unsent")
    parser.add_argument("--approve", action="store_true", help="approve its present commit")
    options.add_json(parser)


def run(args: Namespace) -> int:
    project, caller = context.find()
    agent = agents.find(project, caller, args.agent)
    if args.comment or args.send or args.approve:
        return _give_verdict(project, caller, agent, args)
    if terminal.interactive() and not args.json:
        return _interactively(project, caller, agent)
    standing = review.standing(project, caller, agent)
    terminal.answer(args, standing, _described(standing))
    return 0


def _interactively(project: Project, caller: Caller, agent: Agent) -> int:
    review.comment.check(project, caller)
    from paw.dashboard.review import app

    commit = app.run(project, caller, agent)
    unsent = [one for one in review.standing(project, caller, agent).comments if not one.sent_at]
    if unsent:
        terminal.say(f"Kept {counted(len(unsent), 'unsent comment')}. To send: git paw review {agent.argument} --send")
    if not commit:
        return 0
    from paw.cli.commands import land

    parser = ArgumentParser()
    land.configure(parser)
    return land.run(parser.parse_args(["--at", commit, "--", agent.branch]))


def _give_verdict(project: Project, caller: Caller, agent: Agent, args: Namespace) -> int:
    review.comment.check(project, caller)
    tip = review.standing(project, caller, agent).tip
    remarks = []
    for where, text in args.comment:
        place = comments.parse_place(where)
        path = file_names.from_top(project, agent, place.path)
        remarks.append((place._replace(path=path), text))

    lines = []
    delivery = None
    if remarks:
        review.comment(project, caller, agent, remarks, tip)
    if remarks or args.send:
        sent = review.send(project, caller, agent, tip)
        delivery = sent.delivery
        lines.append(f"{counted(sent.comments, 'comment')} for {agent.branch}: {delivery.summary}")
    if args.approve:
        review.approve(project, caller, agent, tip)
        lines.append(f"Approved {agent.branch} at {tip[:7]}. To land it: git paw land {agent.argument} --at {tip[:7]}")
    document = review.standing(project, caller, agent)._asdict() | {"delivery": delivery}
    terminal.answer(args, document, "\n".join(lines))
    return int(delivery is not None and delivery.state == "dropped")


def _described(standing: review.Standing) -> str:
    lines = [f"{standing.branch} at {standing.tip[:7]}: {_STATES[standing.review]}"]
    for comment in standing.comments:
        state = "sent" if comment.sent_at else "unsent"
        lines.append(f"  {comment.where} ({state}, on {comment.commit[:7]}): {comment.text}")
    return "\n".join(lines)
