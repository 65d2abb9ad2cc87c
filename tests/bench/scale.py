"""Every command, helper verb, route and MCP tool, at a usual size and at ten times that. tour.txt has the calls.

The large size has 100,000 files, a million messages, a 1 GB pane log and 100,000 audit events.
"""

import argparse
import json
import os
import re
import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

from paw.automation.pull_requests import held_comments
from paw.broker.verbs import broker, docs_fetch, sweep
from paw.cli import catalogue, dispatch
from paw.state import tables
from paw.state.database import Database, Table
from tests.bench import kit
from tests.bench.broker import fill_log
from tests.bench.governance import RECORD, grow_log
from tests.bench.mcp import CONFIG as DOCUMENTS
from tests.broker.client import owner
from tests.caws.examples import SPEC, SPEC_FILE
from tests.mcp.client import Client
from tests.session.test_control import CLAUDE
from tests.web.kit import CALLS, Served
from tests.world import PAW, wait_for

LAPS, GROWTH = 3, {"flat": 2, "files": 12}
NOISE_SECONDS = 0.025  # below this, a ratio says more of the scheduler than of the work
CONFIG = """\
docs_base_url = "http://127.0.0.1:{port}/"
logging.enabled = true
supervisor.test_command = "true"
notifications.command = "true"
mcp_servers = [{{ name = "echo", command = "cat" }}]
[[trigger]]
name = "daily"
schedule.cron = "0 0 29 2 *"
action = {{ type = "command", command = "true" }}
"""
PAGES = {
    "specs/s.md": "---\npaw_status: pending\n---\n# Spec\n- [ ] Do it\n",
    "docs/adr/0001-choice.md": "# Choice\nStatus: accepted\n",
    "docs/dod.md": "- [ ] Tests\n",
}
TEAM = 'version = 1\nscenario.name = "team"\n[[sessions]]\nname = "one"\ntask = "Work"\n'


class Size(NamedTuple):
    files: int
    messages: int
    log_megabytes: int
    events: int


class Site(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n- [Broker](a.html): its ports\n")


class Tour:
    def __init__(self, world, size, stack):
        self.world, self.size, self.stack, self.tree = world, size, stack, world.base / "shop-a"
        site = stack.enter_context(HTTPServer(("127.0.0.1", 0), Site))
        threading.Thread(target=site.serve_forever, daemon=True).start()
        stack.callback(site.shutdown)
        world.configure(CONFIG.format(port=site.server_port) + DOCUMENTS)
        world.program("claude", CLAUDE.replace("exec cat", "printf '❯ '; while read -r _; do printf '❯ '; done"))
        world.commit(PAGES)
        world.write({"team.toml": TEAM}, world.base)
        self.mcp = stack.enter_context(Client(world))

    def walk(self):
        """The quickest lap of each call, by its line."""
        seconds = defaultdict(list)
        text = re.sub(r"(?m)^#.*", "", Path(__file__).with_name("tour.txt").read_text())
        for heading, lines in re.findall(r"(?ms)^\[(\w+)\]$(.*?)(?=^\[|\Z)", text):
            for lap in range(1, 1 + (LAPS if heading == "laps" else 1)):
                for line in lines.strip().splitlines():
                    growth, code, inside, call = re.fullmatch(r"(\S+) +(\d )?(@ )?(.*)", line).groups()
                    action = self.action(call.format(n=lap).split(), self.tree if inside else None, int(code or 0))
                    seconds[growth, call].append(kit.timed(action))
        return {line: min(times) for line, times in seconds.items() if line[0] != "-"}

    def action(self, words, cwd, code):
        match words:
            case [step, *rest] if step[0] == "!":
                return partial(getattr(self, step[1:]), *rest)
            case ["GET", path]:
                return partial(self.http.get, path)
            case ["POST", path, body]:
                return partial(self.post, path, json.loads(body))
            case ["MCP", tool, *pairs]:
                return partial(self.mcp, tool, **dict(map(argument, pairs)))
            case ["web"]:
                return self.serve
            case ["WEB", name, *pairs]:
                return self.web_call(name, dict(map(argument, pairs)), 400 if code else 200)
            case ["attach" | "dashboard"]:
                return partial(self.first_screen, *words)
        argv = [f".git-paw/scripts/{words[0]}", *words[1:]] if words[0].endswith(".sh") else [*PAW, *words]
        return partial(self.run, argv, cwd or self.world.repo, code)

    def run(self, argv, cwd, code):
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        done = subprocess.run(argv, cwd=cwd, env=self.world.env, **quiet)
        assert done.returncode == code, done

    def post(self, path, body):
        assert self.http.post(body, path)[0] == 202

    def serve(self):
        self.page = self.stack.enter_context(Served(self.world)).enter()
        self.page.row("a")

    def unserve(self):
        self.page.end()

    def web_call(self, name, given, status):
        """Prepare a call about agent a's README.md. One that starts a job lasts until the job has ended."""
        row = self.page.row("a")
        body = self.page.subject("a") | {"row": row["key"], "reply_id": row["agent"]["reply_id"]}
        outline = self.page("outline", **body, since_review=False)
        [file] = [file["new"] for file in outline["files"] if file["name"] == "README.md"]
        body |= file | {"old_path": file["path"], "tip": outline["tip"], "before": outline["before"]}
        comments = self.page("standing", **body)["comments"]
        body["comment"] = comments[-1]["id"] if comments else None
        body["question"] = row["questions"][-1]["key"] if row["questions"] else None
        if name == "undo":
            saved = self.page("undoable", **body)["checkpoints"]
            body["checkpoint"] = next(one["id"] for one in saved if one["branch"] == given["branch"])

        def call():
            answer = self.page(name, status, **body | given)
            if name in ("run", "add", "compare", "undo"):
                ended = self.page.finished(answer)
                assert ended["state"] == "succeeded", ended

        return call

    def await_question(self, text):
        self.page.row("a", lambda row: text in [question["text"] for question in row["questions"]])

    def first_screen(self, command):
        """A second tmux server plays the terminal."""
        terminal = partial(self.world.tmux, "-L", os.urandom(4).hex())
        terminal("new-session", "-d", "-c", self.world.repo, "env", "-u", "TMUX", *PAW, command)
        wait_for(lambda: re.search("STATE|paw-shop.*❯|❯.*paw-shop", terminal("capture-pane", "-p"), re.S))
        terminal("kill-server")

    def commit(self):
        self.world.commit({"README.md": "changed\n"}, self.tree)
        wait_for(lambda: owner(self.world).log("agent.artifact"), 120)

    def edit(self, text):
        self.world.write({"README.md": f"{text}\n"}, self.tree)

    def publish(self):
        self.world.git("clone", "-q", "--bare", "--single-branch", ".", "../origin.git")
        self.world.git("remote", "set-url", "origin", "../origin.git")
        self.world.git("fetch", "-q")

    def grow(self):
        world = self.world
        world.paw("broker", "stop")
        fill_log(world, self.size.messages)
        with open(world.repo / ".git-paw/logs/paw-shop/a.log", "ab") as log:
            log.writelines([b"a line of output, as a CLI prints one\r\n" * 25_000] * self.size.log_megabytes)
        world.paw("broker", "start")
        self.http = owner(world)
        os.sync()  # or the disk would still be writing all that

    def hold(self, name):
        [path] = self.world.home.glob("**/git-paw/repos/*/state.db")
        comment = held_comments.Held(name, "agent-b", 1, "comment", "someone", "none", False, 0, "", "Look again")
        Table(Database(path.parent), tables.JAIL, held_comments.Held).put(name, comment)

    def govern(self):
        self.world.write({SPEC_FILE: SPEC})
        self.world.paw(*RECORD)
        grow_log(self.world, self.size.events)
        self.mcp = self.stack.enter_context(Client(self.world))  # the first one offers no governance tools
        self.tools = list(self.mcp.tools())
        self.world.wait_for_deletions()
        os.sync()


def argument(pair):
    name, _, text = pair.partition("=")
    with suppress(ValueError):
        return name, json.loads(text)
    return name, text


def verbs(parser, name):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    listed = [(group.choices[verb.dest], f"{name} {verb.dest}") for group in groups for verb in group._get_subactions()]
    return [found for pair in listed for found in verbs(*pair)] or [name]


def measure(size):
    with kit.machine(size.files) as world, ExitStack() as stack:
        tour = Tour(world, size, stack)
        return tour.walk(), tour.tools


def rows():
    usual, tools = measure(Size(10_000, 100_000, 100, 10_000))
    large, _ = measure(Size(100_000, 1_000_000, 1000, 100_000))
    for (growth, call), seconds in large.items():
        baseline = usual[growth, call]
        row = kit.ratio(call[:56], seconds, baseline, "usual", GROWTH[growth])
        yield row._replace(met=seconds <= max(baseline, NOISE_SECONDS) * GROWTH[growth])
    parsers = {name: dispatch.parser_for(name) for name in catalogue.COMMANDS}
    parsers |= {"broker.sh": broker._parser(), "sweep.sh": sweep._parser(), "docs-fetch.sh": docs_fetch._parser()}
    every = [verb for name, parser in parsers.items() for verb in verbs(parser, name)] + [
        f"MCP {tool}" for tool in tools
    ]
    every += [f"WEB {name}" for name in CALLS]
    untimed = [name for name in every if not any(f"{call} ".startswith(f"{name} ") for _, call in large)]
    yield kit.Row(
        "commands, verbs and tools that were not timed", ", ".join(untimed) or "none", "", "none", not untimed
    )
