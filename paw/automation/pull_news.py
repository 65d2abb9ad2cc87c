"""What is news about a pull request, and how it is put to its agent. Nothing here reads or writes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.config.automation import PrWatch
from paw.system.gh import Check, Comment, Pull
from paw.system.text import one_line, plain

MAX_BODY = 4000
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
    """The watch, with the news of the checks, conflicts and end of its pull request."""
    name, ended, untold = f"Pull request #{pull.number}", bool(pull.closed_at), dict(watch.untold)
    ci = watch.ci if pull.checks_mark == watch.checks_mark and not watch.ended else pull.ci
    failed_head, failures = watch.failed_head, watch.failures
    if checks is not None:  # GitHub's summary also counts cancelled runs, and runs that have been repeated
        buckets = {check.bucket for check in checks}
        ci = next((bucket for bucket in ("fail", "pending") if bucket in buckets), "pass")
        failing = {check.name: check.link for check in checks if check.bucket == "fail"}
        if failing and (pull.head != failed_head or failing.keys() - failures):
            failed_head, failures = pull.head, list(failing)
            lines = "".join(f"\n- {one_line(check)} {link}" for check, link in list(failing.items())[:20])
            if settings.notify_ci_failures:
                untold["ci failed"] = f"{name} fails its checks at {pull.head[:7]}. Fix them and push.{lines}"
    if ci == "fail" or ended:
        untold.pop("ci passed", None)
    if ended or ci == "pass" or pull.head != failed_head:
        unheard = untold.pop("ci failed", None)
        if ci == "pass" and failed_head and not (ended or unheard) and settings.notify_ci_recovery:
            untold["ci passed"] = f"{name} passes its checks again."
        failed_head = "" if ci == "pass" or unheard else failed_head
    known = {"conflicting": True, "mergeable": False}  # GitHub works it out only after it has been asked
    conflicted = not ended and known.get(pull.mergeable, watch.conflicted)
    if not conflicted:
        untold.pop("conflict", None)
    elif not watch.conflicted and settings.notify_merge_conflicts:
        untold["conflict"] = f"{name} conflicts with {pull.base}. Resolve the conflicts and push."
    if not ended:
        untold.pop("ended", None)
    elif not watch.ended and settings.notify_pr_lifecycle:
        untold["ended"] = f"{name} was {pull.state}."
    return watch._replace(
        head=pull.head,
        ci="" if ended else ci,
        failed_head=failed_head,
        failures=failures,
        conflicted=conflicted,
        ended=ended,
        checks_mark="" if ended else pull.checks_mark,
        untold=untold,
        told=watch.told if pull.head == watch.head else 0,
    )


def wanted(settings: PrWatch, comment: Comment) -> bool:
    if comment.verdict in _VERDICTS:
        return settings.notify_review_decisions
    wanted = settings.notify_pr_comments if comment.kind == "comment" else settings.notify_review_comments
    return wanted and bool(comment.body.strip())


def quoted(pull: Pull, comment: Comment) -> str:
    """Every line is marked as a quotation, so that none can pass for git-paw's or the person's."""
    body = plain(comment.body.replace("\r\n", "\n")).strip()
    lines = [f"> {line}" for line in body[:MAX_BODY].splitlines()]
    place = f", at {one_line(comment.place)}" if comment.place else ""
    did = _VERDICTS.get(comment.verdict, "commented on")
    more = ["(It goes on at the link.)"] if len(body) > MAX_BODY else []
    return "\n".join([f"@{comment.author} {did} #{pull.number}{place} ({comment.url})", *lines, *more])
