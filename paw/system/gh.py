"""GitHub, read through the person's own `gh` and its login.

One query covers many branches, since starting gh costs more than anything that it is asked.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from paw.errors import PawError
from paw.system.environment import GIT_LOCATION
from paw.system.run import Result, run
from paw.system.text import one_line

Json = dict[str, Any]
BATCH = 25  # branches in one query
NEWEST = 5  # pull requests that are fetched for each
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
_BRANCH_FIELD = f"""
ALIAS: pullRequests(headRefName: $ALIAS, first: {NEWEST}, orderBy: {{field: CREATED_AT, direction: DESC}}) {{
  nodes {{ ...pull }}
}}"""
_BRANCHES_QUERY = f"""
query Watched($owner: String!, $name: String!VARIABLES) {{
  repository(owner: $owner, name: $name) {{ FIELDS }}
}}{_FRAGMENT}"""
_NUMBER_QUERY = f"""
query Numbered($owner: String!, $name: String!, $pr_number: Int!) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $pr_number) {{ ...pull }} }}
}}{_FRAGMENT}"""
_CHECKS_QUERY = """
query Checks($owner: String!, $name: String!, $pr_number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $pr_number) {
    commits(last: 1) { nodes { commit { statusCheckRollup { contexts(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        ... on StatusContext { context state targetUrl }
        ... on CheckRun {
          databaseId name status conclusion detailsUrl
          checkSuite { databaseId workflowRun { event workflow { name } } }
        }
      }
    } } } } }
  } }
}"""
_LISTS = {"comment": "issues/{}/comments", "review comment": "pulls/{}/comments", "review": "pulls/{}/reviews"}


class RateLimited(PawError):
    """GitHub will answer no more for now."""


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
    outcome: str  # pass, fail or pending
    link: str
    state: str  # GitHub's own word, such as "cancelled" or "timed out"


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
        self.refusals: list[str] = []  # why GitHub left fields out of its replies, each reason once

    def pulls(self, branches: Sequence[str], fork_owners: Callable[[], Collection[str]]) -> dict[str, list[Pull]]:
        """Find the newest pull requests of each branch, newest first. A branch that GitHub refuses is left out.

        Anyone can open one from a branch of the same name in their own fork, so only those from this repository
        and from `fork_owners`, in lower case, count.
        """
        found = {}
        for start in range(0, len(branches), BATCH):
            for branch, newest in self._newest(branches[start : start + BATCH]).items():
                own = [pull for pull in newest if pull.fork_owner is None or pull.fork_owner.lower() in fork_owners()]
                may_be_hidden = len(newest) == NEWEST and len(own) < NEWEST
                if may_be_hidden and all(pull.closed_at for pull in own):
                    own = self._pulls_from({self.owner.lower(), *fork_owners()}, branch)
                found[branch] = own
        return found

    def checks(self, number: int) -> list[Check]:
        """List the latest run of each check of a pull request whose summary shows a failure.

        If none that the token may read has failed, the failure is put down to those that it may not.
        `gh pr checks` is not used: what it calls a cancelled run depends on its version, and it prints nothing
        if one field is refused.
        """
        nodes = []
        some_refused = False
        for page in self._pages_of_checks(number):
            nodes += _nodes(page)
            if not page.get("nodes") or None in page["nodes"]:
                some_refused = True
        nodes.sort(key=lambda node: node.get("databaseId") or 0)
        latest = {_check_identity(node): _check(node) for node in nodes}
        checks = list(latest.values())
        if some_refused and all(check.outcome != "fail" for check in checks):
            link = f"https://{self.host}/{self.owner}/{self.name}/pull/{number}/checks"
            checks.append(Check("A check that gh's token may not read", "fail", link, "failure"))
        return checks

    def _pages_of_checks(self, number: int) -> Iterator[Json]:
        """Yield each page of a pull request's checks. One that GitHub refuses is empty, and the last."""
        cursor: dict[str, str] = {}
        while True:
            repository = self._graphql(_CHECKS_QUERY, pr_number=number, **cursor)
            pull = repository.get("pullRequest") or {}
            page = _rollup(pull).get("contexts") or {}
            yield page
            if not page or not page["pageInfo"]["hasNextPage"]:
                return
            cursor = {"after": page["pageInfo"]["endCursor"]}

    def comments(self, number: int) -> list[Comment]:
        """List all that has been said, oldest first. If any page fails, this raises."""
        found = []
        for kind, path in _LISTS.items():
            address = f"repos/{self.owner}/{self.name}/{path.format(number)}?per_page=100"
            lines = self._rest(address, "--paginate", "--jq", ".[] | @json").split("\n")
            found += [(kind, json.loads(line)) for line in lines if line]
        # Its author is shown a review that is still a draft, and may be shown its comments.
        drafts = {item["id"] for _, item in found if item.get("state") == "PENDING"}
        published = []
        for kind, item in found:
            if item.get("state") != "PENDING" and item.get("pull_request_review_id") not in drafts:
                published.append(_comment(kind, item))
        return sorted(published, key=lambda comment: comment.at)

    def _newest(self, branches: Sequence[str]) -> dict[str, list[Pull]]:
        """Ask in one query for the newest pull requests from branches of these names, whoever's they are."""
        branch_of = {f"b{at}": branch for at, branch in enumerate(branches)}
        variables = "".join(f", ${alias}: String!" for alias in branch_of)
        fields = "".join(_BRANCH_FIELD.replace("ALIAS", alias) for alias in branch_of)
        query = _BRANCHES_QUERY.replace("VARIABLES", variables).replace("FIELDS", fields)
        repository = self._graphql(query, **branch_of)
        found = {}
        for alias, branch in branch_of.items():
            if repository.get(alias):
                found[branch] = [_pull(node) for node in _nodes(repository[alias])]
        return found

    def _pulls_from(self, owners: Collection[str], branch: str) -> list[Pull]:
        """Find the pull requests from these owners' branches. Only the REST API can filter by owner."""
        numbers = set()
        for owner in sorted(owners):
            query = urlencode({"head": f"{owner}:{branch}", "state": "all", "per_page": NEWEST})
            listed = json.loads(self._rest(f"repos/{self.owner}/{self.name}/pulls?{query}"))
            numbers |= {item["number"] for item in listed}
        pulls = []
        for number in sorted(numbers, reverse=True):
            node = self._graphql(_NUMBER_QUERY, pr_number=number).get("pullRequest")
            if node:
                pulls.append(_pull(node))
        return pulls

    def _graphql(self, query: str, **variables: str | int) -> Json:
        """Run a query about the repository, and return as much as GitHub answered.

        Where the token may not see a field, GitHub sends null for it with an error beside the data. gh then
        prints the whole reply and exits 1.
        """
        fields = []
        for name, value in {"query": query, "owner": self.owner, "name": self.name, **variables}.items():
            flag = "--field" if isinstance(value, int) else "--raw-field"  # --field would read @FILE and numbers
            fields.append(f"{flag}={name}={value}")
        result = self._run("api", "--hostname", self.host, "graphql", *fields)
        try:
            reply = json.loads(result.out)
        except ValueError:
            raise _failure(result) from None
        repository: Json | None = (reply.get("data") or {}).get("repository")
        errors = reply.get("errors") or []
        if repository is None or any(error.get("type") == "RATE_LIMITED" for error in errors):
            raise _failure(result)
        for error in errors:
            if error["message"] not in self.refusals:
                self.refusals.append(error["message"])
        return repository

    def _rest(self, *args: str) -> str:
        return self._ask("api", "--hostname", self.host, *args)

    def _ask(self, *args: str) -> str:
        result = self._run(*args)
        if result.code:
            raise _failure(result)
        return result.out

    def _run(self, *args: str) -> Result:
        env = {name: value for name, value in os.environ.items() if name not in _FOR_TERMINALS + GIT_LOCATION}
        return run(["gh", *args], cwd=self.folder, env=env | _QUIET | _THRIFTY, timeout=120, check=False)


def _failure(result: Result) -> PawError:
    """Turn what a failed gh printed into an error that says what to do."""
    said = one_line(result.err or f"exit {result.code}", 300)
    if "rate limit" in said.lower() or "HTTP 429" in said:
        return RateLimited("GitHub's rate limit has been reached")
    if result.code == _NO_LOGIN or "HTTP 401" in said:
        return PawError("gh is not logged in; run `gh auth login`")
    return PawError(f"gh failed: {said}")


def _nodes(connection: Json | None) -> list[Json]:
    """List the items of a GraphQL connection. It, its list and each item are null where they were refused."""
    nodes = (connection or {}).get("nodes") or []
    return [node for node in nodes if node]


def _rollup(pull: Json) -> Json:
    """Return the summary of the last commit's checks, which is empty if it has none or they are refused."""
    for node in _nodes(pull.get("commits")):
        return node["commit"]["statusCheckRollup"] or {}
    return {}


def _pull(node: Json) -> Pull:
    rollup = _rollup(node)
    fork_owner = None
    if node["isCrossRepository"]:
        fork_owner = (node["headRepositoryOwner"] or {}).get("login", "")  # null for a deleted account
    return Pull(
        number=node["number"],
        url=node["url"],
        state="draft" if node["isDraft"] and node["state"] == "OPEN" else node["state"].lower(),
        closed_at=node["closedAt"] and _time(node["closedAt"]),
        head=node["headRefOid"],
        base=node["baseRefName"],
        fork_owner=fork_owner,
        mergeable=node["mergeable"].lower(),
        review=(node["reviewDecision"] or "").lower(),
        ci=_outcome(rollup["state"]) if rollup else "",
        checks_mark=json.dumps([node["headRefOid"], rollup or None]),
        comments_mark=json.dumps([node["updatedAt"], node["comments"], node["reviews"]]),
    )


def _outcome(state: str | None) -> str:
    """Sort a state into pass, fail or pending. One that we do not know, such as a new one, is a failure."""
    if state in ("SUCCESS", "NEUTRAL", "SKIPPED"):
        return "pass"
    if state in (None, "PENDING", "EXPECTED"):
        return "pending"
    return "fail"


def _check(node: Json) -> Check:
    if "context" in node:  # a commit status, which services other than Actions send
        return Check(node["context"], _outcome(node["state"]), node["targetUrl"] or "", node["state"].lower())
    conclusion = node["conclusion"] if node["status"] == "COMPLETED" else None
    state = (conclusion or node["status"]).lower().replace("_", " ")
    return Check(node["name"], _outcome(conclusion), node["detailsUrl"] or "", state)


def _check_identity(node: Json) -> tuple[object, ...]:
    """Return what a check shares with its own re-runs, and not with a job of that name in another workflow."""
    suite = node.get("checkSuite") or {}
    workflow_run = suite.get("workflowRun")
    if workflow_run:
        return node["name"], workflow_run["workflow"]["name"], workflow_run["event"]
    return node.get("context"), node.get("name"), suite.get("databaseId")


def _comment(kind: str, item: Json) -> Comment:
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
