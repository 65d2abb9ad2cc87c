"""Five agents ready to test in an npm workspace, against a loop of `git worktree add` and `npm ci` on a warm cache."""

import io
import json
import shutil
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.bench import kit
from tests.world import PAW

PACKAGES = 100
FILES = 50
BRANCHES = list("abcde")


class Packages(BaseHTTPRequestHandler):
    """Answers /NAME with a package of that name."""

    def do_GET(self):
        name = self.path.strip("/")
        files = {"package.json": json.dumps({"name": name, "version": "1.0.0", "main": "lib/0.js"})}
        for number in range(FILES):
            files[f"lib/{number}.js"] = "".join(f"exports.v{line} = '{name} {number}';\n" for line in range(200))
        self.send_response(200)
        self.end_headers()
        with tarfile.open(fileobj=self.wfile, mode="w|gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))

    def log_message(self, *_):
        pass


@contextmanager
def package_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Packages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def make_workspace(world):
    """Commit the project with its lock file. That leaves every package in npm's cache."""
    with package_server() as url:
        dependencies = {f"p{number}": f"{url}/p{number}" for number in range(PACKAGES)}
        scripts = {"test": "node -e \"require('core'); require('p0')\""}
        root = {"name": "shop", "workspaces": ["core"], "scripts": scripts, "dependencies": dependencies}
        world.write({"package.json": json.dumps(root), "core/package.json": '{"name": "core"}', "core/index.js": ""})
        kit.command(world, ["npm", "install"])()
    world.git("add", "core")
    world.git("add", "package.json", "package-lock.json")
    world.commit({".gitignore": "node_modules\n"})


def by_hand(world):
    for branch in BRANCHES:
        tree = world.base / f"by-hand-{branch}"
        world.git("worktree", "add", "-q", "--detach", str(tree))
        kit.command(world, ["npm", "ci"], cwd=tree)()


def start(world):
    """Time the launch, and then check that every agent can run the tests."""
    seconds = kit.timed(kit.command(world, [*PAW, "start", "--branches", ",".join(BRANCHES)]))
    for branch in BRANCHES:
        kit.command(world, ["npm", "test"], cwd=world.base / f"shop-{branch}")()
    return seconds


def rows():
    with kit.machine() as world:
        world.env["PATH"] += f":{Path(shutil.which('npm')).parent}"
        (world.home / ".npmrc").write_text("audit=false\nfund=false\nupdate-notifier=false\nloglevel=error\n")
        make_workspace(world)
        loop = kit.timed(lambda: by_hand(world))
        world.paw("init", "--yes")
        yield kit.ratio("5 agents ready to test in a Node project, after init", start(world), loop, "loop", 0.5)
        world.paw("purge", "--force")
        world.wait_for_deletions()
        yield kit.ratio("The same with a lock file that is new to git-paw", start(world), loop, "loop", 0.5)
