"""GitHub, read through the person's own `gh` and its login.

One query covers many branches, since starting gh costs more than anything that it is asked.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paw.errors import PawError
from paw.system.environment import GIT_LOCATION
from paw.system.run import Result, run
from paw.system.text import one_line

BATCH = 25
_FOR_TERMINALS = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_THRIFTY = {"GOGC": "off", "GOMEMLIMIT": "128MiB"}  # collecting garbage is a third of a short run of gh
_NO_LOGIN = 4  # gh's exit status
_FRAGMENT = """
fragment pull on PullRequest {
  number url state isDraft mergeable reviewDecision headRefOid baseRefName updatedAt closedAt
  isCrossRepository headRepositoryOwner { login } comments { totalCount } reviews { totalCount }
  commits(last: 1) { nodes { commit { statusCheckRollup { state contexts(first: 1) {
    checkRunCountsByState { state count } statusContextCountsByState { state count }
  } } } } }
}"""
_NEWEST = "first: 5, orderBy: {field: CREATED_AT, direction: DESC}"
_LISTS = {"comment": "issues/{}/comments", "review comment": "pulls/{}/comments", "review": "pulls/{}/reviews"}


class RateLimited(PawError):
    pass


class Pull(NamedTuple):
    number: int
    url: str
    state: str  # open, draft, merged or closed
    closed_at: float | None
    head: str
    base: str
    fork_owner: str | None  # None: its branch is in the same repository
    mergeable: str  # mergeable, conflicting or unknown
    review: str
    ci: str  # pass, fail, pending, or nothing where there are no checks
    checks_mark: str  # changes when a check does
    comments_mark: str  # changes when something is said


class Check(NamedTuple):
    name: str
    bucket: str  # pass, fail, pending, skipping or cancel
    link: str


class Comment(NamedTuple):
    kind: str  # comment, review comment or review
    id: int
    author: str
    association: str
    bot: bool
    at: float
    body: str
    url: str
    place: str  # file and line
    verdict: str  # of a review


class GitHub:
    """The repository that gh takes for this checkout's, which for a fork is its upstream."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        url = json.loads(self._ask("repo", "view", "--json", "url"))["url"]
        self.host, self.owner, self.name = url.split("/")[-3:]

    def pulls(self, branches: Sequence[str]) -> dict[str, list[Pull]]:
        """The newest pull requests from branches of each name, newest first."""
        found: dict[str, list[Pull]] = {}
        for start in range(0, len(branches), BATCH):
            names = {f"b{at}": branch for at, branch in enumerate(branches[start : start + BATCH])}
            declared = "".join(f", ${alias}: String!" for alias in names)
            parts = "".join(
                f"{alias}: pullRequests(headRefName: ${alias}, {_NEWEST}) {{ nodes {{ ...pull }} }}\n"
                for alias in names
            )
            query = (
                f"query Watched($owner: String!, $name: String!{declared}) "
                f"{{ repository(owner: $owner, name: $name) {{\n{parts}}} }}{_FRAGMENT}"
            )
            fields = {"query": query, "owner": self.owner, "name": self.name, **names}
            reply = self._api("graphql", *(f"--raw-field={key}={value}" for key, value in fields.items()))
            answers = json.loads(reply)["data"]["repository"]
            found |= {branch: list(map(_pull, answers[alias]["nodes"])) for alias, branch in names.items()}
        return found

    def checks(self, number: int) -> list[Check]:
        """The latest run of each check. Without --json, gh exits 1 if one failed and 8 if one is pending."""
        asked = ("pr", "checks", str(number), "--repo", f"{self.host}/{self.owner}/{self.name}")
        result = self._run(*asked, "--json", ",".join(Check._fields))
        if result.out:
            return [Check(**check) for check in json.loads(result.out)]
        if "unknown flag" in result.err:  # before gh 2.50
            result = self._run(*asked)
        if not result.out and "checks reported" not in result.err:
            raise _failure(result)
        rows = (line.split("\t") for line in result.out.split("\n"))
        return [Check(row[0], row[1], row[3]) for row in rows if len(row) > 3]

    def comments(self, number: int) -> list[Comment]:
        """All that has been said, oldest first. If any page fails, this raises."""
        found = []
        for kind, path in _LISTS.items():
            address = f"repos/{self.owner}/{self.name}/{path.format(number)}?per_page=100"
            lines = self._api(address, "--paginate", "--jq", ".[] | @json").split("\n")
            found += [(kind, json.loads(line)) for line in lines if line]
        # Its author is shown a review that is still a draft, and may be shown its comments.
        drafts = {item["id"] for _, item in found if item.get("state") == "PENDING"}
        published = (
            _comment(kind, item)
            for kind, item in found
            if item.get("state") != "PENDING" and item.get("pull_request_review_id") not in drafts
        )
        return sorted(published, key=lambda comment: comment.at)

    def _api(self, *args: str) -> str:
        return self._ask("api", "--hostname", self.host, *args)

    def _ask(self, *args: str) -> str:
        if (result := self._run(*args)).code:
            raise _failure(result)
        return result.out

    def _run(self, *args: str) -> Result:
        env = {name: value for name, value in os.environ.items() if name not in _FOR_TERMINALS + GIT_LOCATION}
        return run(["gh", *args], cwd=self.folder, env=env | _QUIET | _THRIFTY, timeout=120, check=False)


def _failure(result: Result) -> PawError:
    said = one_line(result.err or f"exit {result.code}", 300)
    if "rate limit" in said.lower() or "HTTP 429" in said:
        return RateLimited("GitHub's rate limit has been reached")
    if result.code == _NO_LOGIN or "HTTP 401" in said:
        return PawError("gh is not logged in; run `gh auth login`")
    return PawError(f"gh failed: {said}")


def _pull(node: dict[str, Any]) -> Pull:
    rollup = next((commit["commit"]["statusCheckRollup"] for commit in node["commits"]["nodes"]), None)
    outcomes = {"SUCCESS": "pass", "FAILURE": "fail", "ERROR": "fail"}
    return Pull(
        number=node["number"],
        url=node["url"],
        state="draft" if node["isDraft"] and node["state"] == "OPEN" else node["state"].lower(),
        closed_at=node["closedAt"] and _time(node["closedAt"]),
        head=node["headRefOid"],
        base=node["baseRefName"],
        fork_owner=(node["headRepositoryOwner"] or {}).get("login", "") if node["isCrossRepository"] else None,
        mergeable=node["mergeable"].lower(),
        review=(node["reviewDecision"] or "").lower(),
        ci=outcomes.get(rollup["state"], "pending") if rollup else "",
        checks_mark=json.dumps([node["headRefOid"], rollup]),
        comments_mark=json.dumps([node["updatedAt"], node["comments"], node["reviews"]]),
    )


def _comment(kind: str, item: dict[str, Any]) -> Comment:
    user = item["user"] or {"login": "ghost"}  # a deleted account
    line = item.get("line") or item.get("original_line")
    return Comment(
        kind=kind,
        id=item["id"],
        author=user["login"],
        association=item["author_association"].lower(),
        bot=user.get("type") == "Bot" or user["login"].endswith("[bot]"),
        at=_time(item.get("submitted_at") or item["created_at"]),
        body=item.get("body") or "",
        url=item["html_url"],
        place=item.get("path", "") + (f":{line}" if line else ""),
        verdict=item.get("state", "").lower(),
    )


def _time(stamp: str) -> float:
    from datetime import datetime

    return datetime.fromisoformat(stamp).timestamp()
