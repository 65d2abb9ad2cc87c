"""What is news about a pull request, and how it is put to its agent. Nothing here reads or writes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.config.automation import PrWatch
from paw.system.gh import Check, Comment, Pull
from paw.system.text import one_line, plain

MAX_BODY = 4000
MAX_CHECKS = 20  # that one message lists
URGENT = ("ci failed", "conflict")  # these wake an agent however often it has been woken
CALM = ("ci passed", "ended")  # these are no reason to resume a stopped agent
_VERDICTS = {"approved": "approved", "changes_requested": "requested changes on"}


class Watch(NamedTuple):
    uid: str  # its agent's, which tells it from a later agent of the same branch
    since: float  # comments from before the watch began are not news
    number: int = 0
    head: str = ""
    ci: str = ""
    failed_head: str = ""  # the commit whose failure is known, until the checks pass
    failures: Sequence[str] = ()
    conflicted: bool = False
    ended: bool = False
    checks_mark: str = ""
    comments_mark: str = ""
    seen: Sequence[str] = ()  # not a highest id: a review's comments get theirs long before they are published
    untold: Mapping[str, str] = {}  # by subject, so that later news takes the place of what it outdates
    told_at: Sequence[float] = ()
    told: int = 0  # about this head


def advanced(settings: PrWatch, watch: Watch, pull: Pull, checks: Sequence[Check] | None) -> Watch:
    """Add the news of a pull request's checks, conflicts and end. `checks` is None if they were not fetched."""
    ci = _ci(watch, pull, checks)
    if ci == "fail" and checks is not None:
        watch = _with_failure(settings, watch, pull, checks)
    watch = _with_recovery(settings, watch, pull, ci)
    watch = _with_conflict(settings, watch, pull)
    watch = _with_end(settings, watch, pull)
    return watch._replace(
        head=pull.head,
        ci="" if watch.ended else ci,
        checks_mark="" if watch.ended else pull.checks_mark,
        told=watch.told if pull.head == watch.head else 0,
    )


def _ci(watch: Watch, pull: Pull, checks: Sequence[Check] | None) -> str:
    """Judge by the checks where they are known, since GitHub's summary also counts runs that were repeated."""
    if checks:
        outcomes = {check.outcome for check in checks}
        return min(outcomes, key=("fail", "pending", "pass").index)
    if pull.checks_mark == watch.checks_mark and not watch.ended:
        return watch.ci
    return pull.ci


def _with_news(watch: Watch, subject: str, text: str) -> Watch:
    return watch._replace(untold={**watch.untold, subject: text})


def _without_news(watch: Watch, subject: str) -> Watch:
    return watch._replace(untold={key: text for key, text in watch.untold.items() if key != subject})


def _with_failure(settings: PrWatch, watch: Watch, pull: Pull, checks: Sequence[Check]) -> Watch:
    failing = [check for check in checks if check.outcome == "fail"]
    names = [check.name for check in failing]
    if pull.head == watch.failed_head and set(names) <= set(watch.failures):
        return watch
    watch = watch._replace(failed_head=pull.head, failures=names)
    if not settings.notify_ci_failures:
        return watch
    lines = [f"Pull request #{pull.number} fails its checks at {pull.head[:7]}. Fix them and push."]
    for check in failing[:MAX_CHECKS]:
        remark = "" if check.state == "failure" else f" ({check.state})"
        lines.append(f"- {one_line(check.name)} {one_line(check.link, 2000)}{remark}")
    return _with_news(watch, "ci failed", "\n".join(lines))


def _with_recovery(settings: PrWatch, watch: Watch, pull: Pull, ci: str) -> Watch:
    """Drop news of the checks that is out of date, and tell an agent that heard of a failure when it is over."""
    ended = bool(pull.closed_at)
    if ci == "fail" or ended:
        watch = _without_news(watch, "ci passed")
    still_failing = not ended and ci != "pass" and pull.head == watch.failed_head
    if still_failing:
        return watch
    never_heard = "ci failed" in watch.untold
    watch = _without_news(watch, "ci failed")
    if ci == "pass" and watch.failed_head and not ended and not never_heard and settings.notify_ci_recovery:
        watch = _with_news(watch, "ci passed", f"Pull request #{pull.number} passes its checks again.")
    if ci == "pass" or never_heard:
        watch = watch._replace(failed_head="")
    return watch


def _with_conflict(settings: PrWatch, watch: Watch, pull: Pull) -> Watch:
    if pull.closed_at or pull.mergeable == "mergeable":
        return _without_news(watch, "conflict")._replace(conflicted=False)
    # GitHub says "unknown" until it has worked it out, which it does only after it has been asked.
    if pull.mergeable != "conflicting" or watch.conflicted:
        return watch
    if settings.notify_merge_conflicts:
        text = f"Pull request #{pull.number} conflicts with {pull.base}. Resolve the conflicts and push."
        watch = _with_news(watch, "conflict", text)
    return watch._replace(conflicted=True)


def _with_end(settings: PrWatch, watch: Watch, pull: Pull) -> Watch:
    if not pull.closed_at:
        return _without_news(watch, "ended")._replace(ended=False)
    if not watch.ended and settings.notify_pr_lifecycle:
        watch = _with_news(watch, "ended", f"Pull request #{pull.number} was {pull.state}.")
    return watch._replace(ended=True)


def wanted(settings: PrWatch, comment: Comment) -> bool:
    if comment.verdict in _VERDICTS:
        return settings.notify_review_decisions
    wanted = settings.notify_pr_comments if comment.kind == "comment" else settings.notify_review_comments
    return wanted and bool(comment.body.strip())


def quoted(pull: Pull, comment: Comment) -> str:
    """Quote a comment, marking every line, so that none can pass for git-paw's or the person's."""
    body = plain(comment.body.replace("\r\n", "\n")).strip()
    lines = [f"> {line}" for line in body[:MAX_BODY].splitlines()]
    place = f", at {one_line(comment.place)}" if comment.place else ""
    did = _VERDICTS.get(comment.verdict, "commented on")
    more = ["(It goes on at the link.)"] if len(body) > MAX_BODY else []
    return "\n".join([f"@{comment.author} {did} #{pull.number}{place} ({comment.url})", *lines, *more])


def signature(agent_id: str) -> str:
    """Return the hidden line that ends an agent's own comments, as `helpers/gh.sh` writes it."""
    return f"<!-- git-paw: {agent_id} -->"


def is_by(agent_id: str, comment: Comment) -> bool:
    """Say whether this agent wrote a comment. A reply that quotes it has the line behind a `>`, or goes on."""
    _, _, last_line = comment.body.rstrip().rpartition("\n")
    return last_line == signature(agent_id)
