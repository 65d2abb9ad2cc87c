"""A stand-in for GitHub's API on loopback, for the real `gh`.

gh speaks plain HTTP to the host `github.localhost`, and this server is its proxy for every host.
GIT_PAW_TEST_GH names another gh to test than the one on PATH.
"""

import itertools
import json
import os
import re
import shutil
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

GH = os.environ.get("GIT_PAW_TEST_GH") or shutil.which("gh")
SITE = "http://github.localhost/acme/shop"
LISTS = {"comment": "issues/{}/comments", "inline": "pulls/{}/comments", "review": "pulls/{}/reviews"}


def stamp(at=None):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


class Pull:
    def __init__(self, hub, number, branch, fork=None):
        self.hub, self.number, self.branch, self.fork = hub, number, branch, fork
        self.state, self.mergeable, self.head, self.checks = "OPEN", "MERGEABLE", "a" * 40, {}
        self.earlier_checks = {}  # runs that those in `checks` have repeated

    def say(self, body, author="maya", association="MEMBER", kind="comment", **more):
        item = {
            "id": next(self.hub.ids),
            "user": {"login": author, "type": "Bot" if author.endswith("[bot]") else "User"},
            "author_association": association,
            "body": body,
            "submitted_at" if kind == "review" else "created_at": stamp(more.pop("at", None)),
            "html_url": f"{SITE}/pull/{self.number}#said",
        } | more
        self.said(kind).append(item)
        return item

    def said(self, kind):
        return self.hub.lists.setdefault(LISTS[kind].format(self.number), [])

    def node(self, after=0):
        every_run = [*self.earlier_checks.items(), *self.checks.items()]
        states = Counter(state for _, state in every_run)
        overall = "FAILURE" if states.keys() - {"SUCCESS", "SKIPPED", "NEUTRAL", "PENDING"} else "SUCCESS"
        runs = [
            {
                "__typename": "CheckRun",
                "databaseId": number,
                "name": name,
                "status": "IN_PROGRESS" if state == "PENDING" else "COMPLETED",
                "conclusion": None if state == "PENDING" else state,
                "startedAt": stamp(0),
                "completedAt": stamp(5),
                "detailsUrl": f"{SITE}/runs/{name}",
            }
            for number, (name, state) in enumerate(every_run, 1)
        ][::-1]
        contexts = {
            "checkRunCountsByState": [{"state": state, "count": count} for state, count in states.items()],
            "nodes": runs[after : after + 100],
            "pageInfo": {"hasNextPage": len(runs) > after + 100, "endCursor": str(after + 100)},
        }
        rollup = {"state": "PENDING" if overall == "SUCCESS" and states["PENDING"] else overall}
        shown = runs and not self.hub.refuses_checks
        commits = {"nodes": [{"commit": {"statusCheckRollup": rollup | {"contexts": contexts} if shown else None}}]}
        reviews = [review for review in self.said("review") if review.get("state") != "PENDING"]
        return {
            "id": f"PR_{self.number}",
            "number": self.number,
            "url": f"{SITE}/pull/{self.number}",
            "state": self.state,
            "isDraft": False,
            "mergeable": self.mergeable,
            "reviewDecision": None,
            "headRefOid": self.head,
            "headRefName": self.branch,
            "baseRefName": "main",
            "updatedAt": stamp(len(self.said("inline"))),
            "closedAt": None if self.state == "OPEN" else stamp(time.time() + 1),
            "isCrossRepository": bool(self.fork),
            "headRepositoryOwner": {"login": self.fork or "acme"},
            "comments": {"totalCount": len(self.said("comment"))},
            "reviews": {"totalCount": len(reviews)},
            "commits": commits,
        }


class GitHub:
    def __init__(self, world):
        self.pulls, self.lists, self.requests, self.ids = [], {}, [], itertools.count(1000)
        self.limited = None  # a pattern: requests whose path matches it are over the rate limit
        self.refuses_checks = False  # as for a fine-grained token without that permission
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.hub = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        proxy = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "GH_HOST": "github.localhost",
            "GH_CONFIG_DIR": str(world.home / "gh"),
            "GH_TOKEN": "made-up-token",
            "DO_NOT_TRACK": "1",
        }
        world.env |= self.env
        (world.bin / "gh").symlink_to(GH)
        world.git("config", "remote.origin.url", f"{SITE}.git")

    def open(self, branch, fork=None):
        self.pulls.append(Pull(self, len(self.pulls) + 1, branch, fork))
        return self.pulls[-1]

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def graphql(self, query, variables):
        if "query Watched" in query:
            aliases = re.findall(r"(\w+): pullRequests\(headRefName: \$(\w+), first: (\d+)", query)
            repository = {}
            for alias, name, first in aliases:
                nodes = [pull.node() for pull in self.pulls[::-1] if pull.branch == variables[name]]
                repository[alias] = {"nodes": nodes[: int(first)]}
            return {"repository": repository}
        if query.startswith("mutation"):
            return self.mutate(query, variables.get("input") or written_out(query, variables))
        if "pr_number" in variables:
            node = self.pulls[variables["pr_number"] - 1].node(int(variables.get("after", 0)))
            return {"repository": {"pullRequest": node}}
        return {"repository": {"url": SITE}}

    def mutate(self, query, given):
        """Take a comment or a review. Any other change is accepted and forgotten."""
        pull = self.pulls[int(given.get("subjectId", given.get("pullRequestId")).removeprefix("PR_")) - 1]
        if "addComment" in query:
            pull.say(given["body"])
        if "addPullRequestReview" in query:
            pull.say(given.get("body", ""), kind="review", state="COMMENTED")
        return {}

    def post(self, path, given):
        """Take a comment, a reply or a review through the REST API."""
        kind, number, rest = re.fullmatch(r"/repos/acme/shop/(issues|pulls)/(\d+)/(.+)", path).groups()
        pull = self.pulls[int(number) - 1]
        if rest != "reviews":
            return pull.say(given["body"], kind="comment" if kind == "issues" else "inline")
        for comment in given.get("comments", []):
            pull.say(comment["body"], kind="inline")
        return pull.say(given.get("body", ""), kind="review", state="COMMENTED")


def written_out(query, variables):
    """Read the fields of a mutation's input from its text. Each is a string or a variable."""
    given = {}
    for name, string, variable in re.findall(r'(\w+): (?:("(?:[^"\\]|\\.)*")|\$(\w+))', query):
        given[name] = variables[variable] if variable else json.loads(string)
    return given


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.body())
        if "made-up-token" not in self.headers.get("Authorization", ""):
            self.reply(401, {"message": "This endpoint requires you to be authenticated."})
        elif self.is_limited():
            self.reply(200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."}]})
        elif "query" not in asked:
            self.reply(201, self.server.hub.post(urlsplit(self.path).path, asked))
        else:
            reply = {"data": self.server.hub.graphql(asked["query"], asked.get("variables") or {})}
            if self.server.hub.refuses_checks and "statusCheckRollup" in asked["query"]:
                reply["errors"] = [{"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"}]
            self.reply(200, reply)

    def do_GET(self):
        if self.is_limited():
            self.reply(403, {"message": "API rate limit exceeded for user ID 1."})
            return
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        page, size = int(query.get("page", 1)), int(query.get("per_page", 30))
        items = self.server.hub.lists.get(url.path.removeprefix("/repos/acme/shop/"), [])
        if "head" in query:
            pulls = self.server.hub.pulls[::-1]
            items = [{"number": p.number} for p in pulls if f"{p.fork or 'acme'}:{p.branch}" == query["head"]]
        link = f'<http://{url.netloc}{url.path}?per_page={size}&page={page + 1}>; rel="next"'
        self.reply(200, items[(page - 1) * size : page * size], link if len(items) > page * size else None)

    def body(self):
        """Read what was posted. gh sends its standard input in chunks."""
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return data

    def is_limited(self):
        self.server.hub.requests.append(self.path)
        return self.server.hub.limited and re.search(self.server.hub.limited, self.path)

    def reply(self, status, document, link=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *args):
        pass
