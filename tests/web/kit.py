"""Starting a world's page, calling it as a browser would, and showing it in Chromium."""

import http.client
import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.world import PAW, ROOT, wait_for

CALLS = re.findall(r'"([a-z-]+)": ', (ROOT / "paw/web/routes.py").read_text())
# Chromium is to reach nothing but the page.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


class Served:
    """A running `git paw web`. `address` has an unused key until `enter` or a browser takes it."""

    def __init__(self, world, port=0, words=("--no-open",), env=None, cwd=None):
        argv = [*PAW, "web", "--port", str(port), *words]
        options = {"cwd": cwd or world.base, "env": world.env | (env or {}), "stdin": subprocess.DEVNULL}
        self.process = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, **options)
        self.address = self.process.stdout.readline().strip()
        self.port = urlsplit(self.address).port
        self.key = self.address.partition("#key=")[2]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.headers = {"Origin": self.origin, "Content-Type": "application/json"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()

    def end(self):
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(30)

    def send(self, method, path, body=None, headers=None):
        """Send a request, and return its connection. A header that is None is left out."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        sent = {name: value for name, value in (self.headers | (headers or {})).items() if value is not None}
        connection.request(method, path, body, sent)
        return connection

    def request(self, method, path, body=None, headers=None):
        connection = self.send(method, path, body, headers)
        reply = connection.getresponse()
        reply.body = reply.read()
        connection.close()
        return reply

    def enter(self):
        reply = self.request("POST", "/api/enter", json.dumps({"key": self.key}))
        self.set_cookie = reply.headers["Set-Cookie"]
        self.headers |= {"Cookie": self.set_cookie.partition(";")[0], "X-Paw-Token": json.loads(reply.body)["token"]}
        return self

    def __call__(self, name, status=200, **body):
        reply = self.request("POST", f"/api/{name}", json.dumps(body))
        assert reply.status == status, reply.body
        return json.loads(reply.body)

    def board_when(self, condition):
        """Follow the board as the page does, and return the condition's first true value."""
        answer = {"count": 0}

        def look():
            answer.update(self("board", seen=answer["count"], look=not answer["count"]))
            return answer["board"] and condition(answer["board"])

        return wait_for(look, 60, lambda: answer)

    def row(self, label, condition=bool):
        def found(board):
            return next((row for row in board["rows"] if row["label"] == label and condition(row)), None)

        return self.board_when(found)

    def subject(self, label):
        """Return the arguments that name an agent."""
        row = self.row(label)
        return {"repository": row["repository"], "agent": row["agent"]["id"], "uid": row["agent"]["uid"]}

    def finished(self, job):
        def ended(board):
            return next((one for one in board["jobs"] if one["id"] == job["id"] and one["state"] != "running"), None)

        return self.board_when(ended)


@contextmanager
def chromium(home):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; `bash .ci/run browser` installs it"
    with sync_playwright() as playwright:
        env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        browser = playwright.chromium.launch(executable_path=program, args=QUIET, env=env)
        yield browser
        browser.close()
