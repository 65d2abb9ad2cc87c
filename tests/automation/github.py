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
LAST_PAGE = {"hasNextPage": False, "endCursor": ""}


def stamp(at=None):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


class Pull:
    def __init__(self, hub, number, branch, fork=None):
        self.hub, self.number, self.branch, self.fork = hub, number, branch, fork
        self.state, self.mergeable, self.head, self.checks = "OPEN", "MERGEABLE", "a" * 40, {}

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

    def node(self):
        states = Counter(self.checks.values())
        overall = "FAILURE" if states.keys() & {"FAILURE", "CANCELLED"} else "SUCCESS"
        runs = [
            {
                "__typename": "CheckRun",
                "name": name,
                "status": "IN_PROGRESS" if state == "PENDING" else "COMPLETED",
                "conclusion": None if state == "PENDING" else state,
                "startedAt": stamp(0),
                "completedAt": stamp(5),
                "detailsUrl": f"{SITE}/runs/{name}",
            }
            for name, state in self.checks.items()
        ]
        contexts = {
            "checkRunCountsByState": [{"state": state, "count": count} for state, count in states.items()],
            "nodes": runs,
            "pageInfo": LAST_PAGE,
        }
        rollup = {"state": "PENDING" if overall == "SUCCESS" and states["PENDING"] else overall}
        commits = {"nodes": [{"commit": {"statusCheckRollup": rollup | {"contexts": contexts} if runs else None}}]}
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
            "statusCheckRollup": commits,
        }


class GitHub:
    def __init__(self, world):
        self.pulls, self.lists, self.requests, self.ids = [], {}, [], itertools.count(1000)
        self.limited = None  # a pattern: requests whose path matches it are over the rate limit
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
            aliases = re.findall(r"(\w+): pullRequests\(headRefName: \$(\w+)", query)
            nodes = {
                alias: [p.node() for p in self.pulls[::-1] if p.branch == variables[name]] for alias, name in aliases
            }
            return {"repository": {alias: {"nodes": found} for alias, found in nodes.items()}}
        if "__type(" in query:
            return {}
        if number := variables.get("pr_number") or variables.get("id", "").removeprefix("PR_"):
            node = self.pulls[int(number) - 1].node()
            return {"repository": {"pullRequest": node}, "node": node}
        return {"repository": {"url": SITE}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "made-up-token" not in self.headers.get("Authorization", ""):
            self.reply(401, {"message": "This endpoint requires you to be authenticated."})
        elif self.is_limited():
            self.reply(200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."}]})
        else:
            self.reply(200, {"data": self.server.hub.graphql(asked["query"], asked.get("variables") or {})})

    def do_GET(self):
        if self.is_limited():
            self.reply(403, {"message": "API rate limit exceeded for user ID 1."})
            return
        url = urlsplit(self.path)
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
        page, size = query.get("page", 1), query.get("per_page", 30)
        items = self.server.hub.lists.get(url.path.removeprefix("/repos/acme/shop/"), [])
        link = f'<http://{url.netloc}{url.path}?per_page={size}&page={page + 1}>; rel="next"'
        self.reply(200, items[(page - 1) * size : page * size], link if len(items) > page * size else None)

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
