"""Stand-ins on loopback for the requests of GitHub's and GitLab's REST APIs, for the real `gh` and `glab`.

Each is also its program's proxy for every host, so that nothing reaches the network.
"""

import json
import os
import re
import shutil
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.automation.github import GH

GLAB = os.environ.get("GIT_PAW_TEST_GLAB") or shutil.which("glab")
TOKEN = "made-up-token"


@dataclass
class Request:
    number: int
    owner: str  # of the repository that has the branch
    branch: str
    base: str
    title: str
    body: str
    draft: bool = False
    is_open: bool = True


class Forge:
    """Holds the requests to acme/shop, of which me/shop is a fork."""

    def __init__(self, world, host=None):
        self.world = world
        self.requests = []
        self.calls = []
        self.limited = False
        self.before_reply = lambda: None
        self.remotes = {}  # by owner
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.forge = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"127.0.0.1:{self._server.server_port}"
        self.host = host or address
        self.env = {"HTTP_PROXY": f"http://{address}", "HTTPS_PROXY": f"http://{address}", "DO_NOT_TRACK": "1"}
        self.env["USER"] = "me"
        self.log_in(TOKEN)

    def serve(self, remote, owner="acme", name="origin"):
        self.remotes[owner] = remote
        remote.pose_as(f"http://{self.host}/{owner}/shop.git", name)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, owner, branch, base, title, body, draft=False):
        """Open a request, or return None if the forge would refuse it."""
        open_ones = [(one.owner, one.branch, one.base) for one in self.requests if one.is_open]
        if (owner, branch, base) in open_ones:
            return None
        if not self.remotes[owner].tip(branch) or not self.remotes["acme"].tip(base):
            return None
        self.requests.append(Request(len(self.requests) + 1, owner, branch, base, title, body, draft))
        return self.requests[-1]


class GitHub(Forge):
    """https://docs.github.com/en/rest/pulls/pulls"""

    over_limit = (403, {"message": "API rate limit exceeded for user ID 1."})

    def __init__(self, world):
        (world.bin / "gh").symlink_to(GH)
        super().__init__(world, "github.localhost")  # the one host to which gh speaks plain HTTP

    def log_in(self, token):
        hosts = f"{self.host}:\n  user: me\n  oauth_token: {token}\n  users:\n    me:\n      oauth_token: {token}\n"
        self.world.write({"hosts.yml": hosts, "config.yml": 'version: "1"\n'}, self.world.home / ".config/gh")

    def answer(self, method, path, query, fields):
        if (method, path) == ("GET", "/repos/acme/shop/pulls"):
            found = [one for one in self.requests if f"{one.owner}:{one.branch}" == query["head"]]
            return 200, [self.shown(one) for one in found if one.is_open or query["state"] != "open"]
        if (method, path) == ("POST", "/repos/acme/shop/pulls"):
            owner, _, branch = fields["head"].rpartition(":")
            made = self.add(owner or "acme", branch, fields["base"], fields["title"], fields["body"], fields["draft"])
            return (201, self.shown(made)) if made else (422, {"message": "Validation Failed"})
        number = re.fullmatch(r"/repos/acme/shop/pulls/(\d+)", path)
        if method == "PATCH" and number:
            request = self.requests[int(number[1]) - 1]
            vars(request).update(fields)
            return 200, self.shown(request)
        return 404, {"message": "Not Found"}

    def shown(self, request):
        url = f"http://{self.host}/acme/shop/pull/{request.number}"
        return {"number": request.number, "html_url": url, "base": {"ref": request.base}, "body": request.body or None}


class GitLab(Forge):
    """https://docs.gitlab.com/api/merge_requests/"""

    over_limit = (429, "Retry later")
    owners = ("", "acme", "me")  # by project id

    def __init__(self, world, host="gitlab.invalid"):
        assert GLAB, "glab is not installed; `.ci/run forges` installs it"
        (world.bin / "glab").symlink_to(GLAB)
        super().__init__(world, host)

    def log_in(self, token):
        path = self.world.home / ".config/glab-cli/config.yml"
        self.world.write({path: f"hosts:\n  {self.host}:\n    api_protocol: http\n    token: {token}\n"})
        path.chmod(0o600)

    def answer(self, method, path, query, fields):
        project, *rest = path.removeprefix("/api/v4/projects/").split("/")
        if (method, rest) == ("GET", []):
            return 200, {"id": self.owners.index(unquote(project).removesuffix("/shop"))}
        owner = self.owners[int(project)]
        if (method, rest) == ("POST", ["merge_requests"]) and fields.get("target_project_id", int(project)) == 1:
            title = fields["title"].removeprefix("Draft: ")
            branches = fields["source_branch"], fields["target_branch"]
            made = self.add(owner, *branches, title, fields["description"], title != fields["title"])
            return (201, self.shown(made)) if made else (409, {"message": ["Another open merge request exists"]})
        if (method, owner, rest) == ("GET", "acme", ["merge_requests"]):
            found = [one for one in self.requests if one.branch == query["source_branch"]]
            return 200, [self.shown(one) for one in found if one.is_open or query["state"] != "opened"]
        if (method, owner, rest[0]) == ("PUT", "acme", "merge_requests"):
            request = self.requests[int(rest[1]) - 1]
            request.base = fields.get("target_branch", request.base)
            request.body = fields.get("description", request.body)
            return 200, self.shown(request)
        return 404, {"message": "404 Not found"}

    def shown(self, request):
        return {
            "id": 1000 + request.number,
            "iid": request.number,
            "web_url": f"http://{self.host}/acme/shop/-/merge_requests/{request.number}",
            "source_project_id": self.owners.index(request.owner),
            "target_branch": request.base,
            "description": request.body or None,
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge = self.server.forge
        url = urlsplit(self.path)
        fields = json.loads(self.content() or "{}")
        forge.calls.append(self.command)
        if TOKEN not in self.headers.get("Authorization", "") + self.headers.get("Private-Token", ""):
            status, document = 401, {"message": "Bad credentials"}
        elif forge.limited:
            status, document = forge.over_limit
        else:
            status, document = forge.answer(self.command, url.path, dict(parse_qsl(url.query)), fields)
        forge.before_reply()
        is_text = isinstance(document, str)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        self.end_headers()
        self.wfile.write((document if is_text else json.dumps(document)).encode())

    do_POST = do_PATCH = do_PUT = do_GET

    def do_CONNECT(self):
        self.server.forge.calls.append(f"CONNECT {self.path}")
        self.send_error(502)

    def content(self):
        """Read the body. What the programs take from standard input, they send in chunks."""
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass
