"""A real Gitea on loopback, which holds the world's repository as me/shop with a protected main."""

import base64
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request

from tests.world import free_port, wait_for

GITEA = os.environ.get("GIT_PAW_TEST_GITEA") or shutil.which("gitea")
LOGIN = "me:made-up-password"
SETTINGS = """\
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, world):
        assert GITEA, "gitea is not installed; `.ci/run forges` installs it"
        folder = world.base / "gitea"
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        user = world.run("id", "-un").stdout.strip()
        world.write({"app.ini": SETTINGS.format(user=user, port=port)}, folder)
        env = {"HOME": str(folder), "USER": user}
        command = [GITEA, "--work-path", folder, "--config", folder / "app.ini"]
        name, _, password = LOGIN.partition(":")
        account = ["--username", name, "--password", password, "--email", "test@example.invalid"]
        world.run(*command, "migrate", cwd=folder, env=env)
        world.run(*command, "admin", "user", "create", *account, "--must-change-password=false", cwd=folder, env=env)
        self._process = subprocess.Popen([*command, "web"], cwd=folder, env=world.env | env)

    def host(self, world):
        """Take the repository, protect its main, and become its origin."""
        wait_for(lambda: self.call("GET", "version"), 60)
        assert self.call("POST", "user/repos", name="shop", private=True)
        # It only guards refs/pull, and starts Gitea's large program once more for each ref of each push.
        (world.base / "gitea/data/gitea-repositories/me/shop.git/hooks/update").unlink()
        world.write({".git-credentials": f"http://{LOGIN}@{self.address}\n"}, world.home)
        world.git("config", "--global", "credential.helper", "store")
        world.git("remote", "add", "origin", f"http://{self.address}/me/shop.git")
        world.git("push", "-qu", "origin", "main")
        wait_for(lambda: self.call("POST", "repos/me/shop/branch_protections", rule_name="main"))

    def open(self, branch, base="main"):
        """Open a request, as a person does on the page that `pr` points to. Return its number."""
        reply = wait_for(lambda: self.call("POST", "repos/me/shop/pulls", head=branch, base=base, title=branch))
        return reply["number"]

    def merge(self, number, how):
        """Press the button, which works once Gitea has checked the request."""
        path = f"repos/me/shop/pulls/{number}"

        def merged():
            self.call("POST", f"{path}/merge", Do=how, delete_branch_after_merge=True)
            return self.call("GET", path)["merged"]

        wait_for(merged, 60, lambda: self.refusal)

    def call(self, method, path, **fields):
        """Return the reply, or None if there is none or it is a refusal."""
        headers = {"Authorization": b"Basic " + base64.b64encode(LOGIN.encode()), "Content-Type": "application/json"}
        data = json.dumps(fields).encode() if fields else None
        request = urllib.request.Request(f"http://{self.address}/api/v1/{path}", data, headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=60) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            self.refusal = error.read()
        except urllib.error.URLError as error:
            self.refusal = error
        return None

    def close(self):
        self._process.kill()
        self._process.wait()
