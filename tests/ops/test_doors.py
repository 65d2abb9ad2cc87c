"""Each act, through every door that offers it, has the same effect and meets the same refusal."""

import json
import shlex
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from paw.mail import board, log, topics
from paw.mail.store import Store
from paw.state.project import Project
from tests.broker import client as http
from tests.mcp.client import Client
from tests.world import PAW, World, wait_for

BROKER = ".git-paw/scripts/broker.sh"
SWEEP = ".git-paw/scripts/sweep.sh"


class Doors:
    """The doors as one member has them. Each returns None, or the text of the refusal."""

    def __init__(self, world, folder, env, mcp, broker):
        self.world = world
        self.options = {"cwd": folder, "env": env, "code": None}
        self.tools = mcp
        self.broker = broker

    def cli(self, *words):
        done = self.world.paw(*words, **self.options)
        return done.stderr if done.returncode else None

    def helper(self, script, *words):
        done = self.world.run(self.world.repo / script, *words, **self.options)
        return done.stderr + done.stdout if done.returncode else None

    def mcp(self, tool, arguments):
        result = self.tools.result(self.tools.begin(tool, **arguments))
        return result["content"][0]["text"] if result.get("isError") else None

    def http(self, kind, about, payload):
        status, reply = self.broker.post({"type": f"agent.{kind}", "agent_id": about, "payload": payload})
        return None if status == 202 else reply["error"]

    def knock(self, way, text):
        """Go through a door, with `text` in place of each TEXT."""
        door, *arguments = json.loads(json.dumps(way).replace("TEXT", text))
        return getattr(self, door)(*arguments)


class Scene(NamedTuple):
    project: Project
    owner: Doors
    worker: Doors  # feat/a, whose sibling is feat/b


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("doors"))
    with ExitStack() as stack:
        stack.callback(world.close)
        world.paw("init")
        tree, _ = world.start("feat/a", "feat/b")
        launched = world.launches(tree)[0]["env"]
        env = {name: value for name, value in launched.items() if name.startswith("GIT_PAW_")}
        owner = Doors(world, world.repo, {}, stack.enter_context(Client(world)), http.owner(world))
        worker = Doors(world, tree, env, stack.enter_context(Client(world, cwd=tree)), http.worker(world, tree))
        with pytest.MonkeyPatch.context() as patch:
            for name, value in world.env.items():
                patch.setenv(name, value)
            project = Project.find(world.repo)
        yield Scene(project, owner, worker)


def logged(project, text):
    """Describe the entries of the log that hold the text."""
    entries = [entry for entry in log.since(project.db, 0, limit=1000) if text in json.dumps(entry.envelope)]
    return [(entry.type, entry.sender, entry.envelope["agent_id"]) for entry in entries]


def inbox_of_b(project, text):
    page = topics.read(project, "feat-b", topics.INBOX + "feat-b", since=0)
    return [message.sender_id for message in page.messages if message.body == text]


def on_topic(project, text):
    page = topics.read(project, "feat-b", "news", since=0)
    return [message.sender_id for message in page.messages if message.body == text]


def stored(project, text):
    return [document.author for document in Store(project.db).documents(text)]


def noted(project, text):
    return [agent.id for agent in project.agents.all() if agent.work.note == text]


def asked(project, text):
    return [question.agent_id for question in board.questions(project).all() if question.text == text]


STATUS = [
    ("helper", BROKER, "status", "TEXT"),
    ("mcp", "publish_status", {"message": "TEXT"}),
    ("http", "status", "feat-a", {"status": "working", "message": "TEXT", "modified_files": []}),
]
QUESTION = [
    ("helper", BROKER, "question", "TEXT"),
    ("mcp", "publish_question", {"question": "TEXT"}),
    ("http", "question", "feat-a", {"question": "TEXT"}),
]
DONE = [
    ("helper", BROKER, "artifact", "--exports", "TEXT"),
    ("mcp", "publish_artifact", {"exports": ["TEXT"]}),
    ("http", "artifact", "feat-a", {"status": "done", "exports": ["TEXT"], "modified_files": []}),
]
VERIFIED = [
    ("helper", SWEEP, "verified", "feat/b", "TEXT"),
    ("mcp", "publish_verified", {"agent": "feat/b", "message": "TEXT"}),
    ("http", "verified", "feat-b", {"verified_by": "supervisor", "message": "TEXT"}),
]
FEEDBACK = [
    ("helper", SWEEP, "feedback-gate", "feat/b", "lint", "TEXT"),
    ("mcp", "publish_feedback", {"agent": "feat/b", "errors": ["TEXT"], "gate": "lint"}),
    ("http", "feedback", "feat-b", {"from": "supervisor", "errors": ["TEXT"]}),
]
PUBLISH = [
    ("cli", "msg", "pub", "-t", "news", "TEXT"),
    ("helper", BROKER, "msg", "pub", "-t", "news", "TEXT"),
    ("mcp", "publish_message", {"topic": "news", "text": "TEXT"}),
]
STORE = [("cli", "store", "put", "TEXT", "body"), ("helper", BROKER, "store", "put", "TEXT", "body")]
NOTE = [("cli", "note", "TEXT"), ("helper", BROKER, "note", "TEXT")]


def blocked(name):
    return [
        ("helper", BROKER, "blocked", "TEXT", name),
        ("mcp", "publish_blocked", {"needs": "TEXT", "from": name}),
    ]


def send(name):
    return [
        ("cli", "msg", "send", name, "TEXT"),
        ("helper", BROKER, "msg", "send", name, "TEXT"),
        ("mcp", "send_message", {"to": name, "text": "TEXT"}),
    ]


def tell(name):
    return [("cli", "tell", name, "TEXT"), ("mcp", "tell", {"agent": name, "text": "TEXT"})]


EFFECTS = {
    "status": ("worker", STATUS, logged, [("agent.status", "feat-a", "feat-a")]),
    "question": ("worker", QUESTION, asked, ["feat-a"]),
    "blocked": ("worker", blocked("feat/b"), logged, [("agent.blocked", "feat-a", "feat-a")]),
    "done": ("worker", DONE, logged, [("agent.artifact", "feat-a", "feat-a")]),
    "note": ("worker", NOTE, noted, ["feat-a"]),
    "send": ("worker", send("feat/b"), inbox_of_b, ["feat-a"]),
    "publish": ("worker", PUBLISH, on_topic, ["feat-a"]),
    "store": ("worker", STORE, stored, ["feat-a"]),
    "tell": ("owner", tell("feat/b"), logged, [("paw.tell", "supervisor", "feat-b")]),
    "verified": ("owner", VERIFIED, logged, [("agent.verified", "supervisor", "feat-b")]),
    "feedback": ("owner", FEEDBACK, logged, [("agent.feedback", "supervisor", "feat-b")]),
}
# A tool that a worker may not use is not offered to it.
FOR_THE_OWNER = ("a worker may not", "feat-a may not speak as supervisor", "Unknown tool")
REFUSALS = {
    "tell a sibling": (tell("feat/b"), ["feat/a may tell only itself and the agents it added, not feat/b"]),
    "tell nobody": (tell("nobody"), ["no agent 'nobody'; the agents are: feat/a, feat/b"]),
    "send to nobody": (send("nobody"), ["no agent 'nobody'; the agents are: feat/a, feat/b"]),
    "blocked by nobody": (blocked("nobody"), ["no agent 'nobody'; the agents are: feat/a, feat/b"]),
    "verified": (VERIFIED, FOR_THE_OWNER),
    "feedback": (FEEDBACK, FOR_THE_OWNER),
    "land": ([("cli", "land"), ("mcp", "land", {})], FOR_THE_OWNER),
    "verify": ([("cli", "verify"), ("mcp", "verify", {})], FOR_THE_OWNER),
    "pr": ([("cli", "pr"), ("mcp", "pr", {})], FOR_THE_OWNER),
    "sync": ([("cli", "sync"), ("mcp", "sync", {})], FOR_THE_OWNER),
    "pause": ([("cli", "pause"), ("mcp", "pause_session", {})], FOR_THE_OWNER),
    "stop": ([("cli", "stop"), ("mcp", "stop_session", {})], FOR_THE_OWNER),
    "purge": (
        [("cli", "purge", "-f"), ("cli", "purge", "--stale"), ("mcp", "purge_session", {"confirm": True})],
        FOR_THE_OWNER,
    ),
    "start": ([("cli", "start"), ("mcp", "start_session", {})], FOR_THE_OWNER),
}


@pytest.mark.parametrize("act", EFFECTS)
def test_an_act_has_the_same_effect_through_every_door(scene, act):
    who, ways, observe, expected = EFFECTS[act]
    for way in ways:
        text = f"{act}-by-{way[0]}"
        assert getattr(scene, who).knock(way, text) is None, way
        assert observe(scene.project, text) == expected, way


@pytest.mark.parametrize("act", REFUSALS)
def test_a_worker_meets_the_same_refusal_at_every_door(scene, act):
    ways, reasons = REFUSALS[act]
    for way in ways:
        refusal = scene.worker.knock(way, "never-said")
        assert any(reason in (refusal or "") for reason in reasons), (way, refusal)
    assert not logged(scene.project, "never-said")
    assert scene.project.session.status == "active"


def test_unfinished_work_is_not_done_through_any_door(scene):
    draft = scene.worker.options["cwd"] / "draft.txt"
    draft.write_text("unfinished")
    refusals = [scene.worker.knock(way, "never-said") for way in DONE]
    draft.unlink()
    assert all("uncommitted changes (draft.txt)" in refusal for refusal in refusals), refusals


def test_a_worker_of_another_repository_acts_on_no_agent_here(scene):
    outsider = {"GIT_PAW_AGENT_ID": "feat-a", "GIT_PAW_REPO": "another"}
    for words in (["tell", "feat/a", "hello"], ["remove", "feat/a"], ["purge", "-f"]):
        assert "a worker may" in scene.owner.world.paw(*words, env=outsider, code=1).stderr


def test_a_client_cannot_give_what_only_the_command_line_may(scene):
    assert "no_gates" not in scene.owner.tools.tools()["land"]["inputSchema"]["properties"]
    scene.worker.world.commit({"work.txt": "done\n"}, cwd=scene.worker.options["cwd"])
    assert "test_command" in scene.owner.mcp("land", {"agents": ["feat/a"], "no_gates": True})


def test_restart_takes_a_person_to_the_agent_unless_it_is_to_stay_in_the_background(scene):
    world = scene.owner.world
    restart = shlex.join([*map(str, PAW), "restart", "feat/b"])
    screen = world.terminal(f"sh -c {shlex.quote(f'{restart} --background; echo back; read go; {restart}')}")
    wait_for(lambda: "back" in screen().split(), explain=screen)
    assert not world.tmux("list-clients")
    world.tmux("-L", "terminal", "send-keys", "Enter")
    pane = wait_for(lambda: world.tmux("list-clients", "-F", "#{pane_id}"), explain=screen)
    assert pane == world.agents()["feat/b"]["pane_id"]


def test_pr_and_sync_answer_alike_on_the_command_line_and_in_mcp(scene):
    world = scene.owner.world
    world.git("clone", "-q", "--bare", world.repo, world.base / "origin.git")
    world.git("remote", "add", "origin", world.base / "origin.git")
    world.git("fetch", "-q", "origin")
    world.git("branch", "-u", "origin/main")
    world.commit({"more.txt": "done\n"}, cwd=scene.worker.options["cwd"])
    world.commit({"upstream.txt": "new\n"})
    world.git("push", "-q")
    for name in ("pr", "sync"):
        printed = world.json(name, "feat/a", "--dry-run")
        assert "feat/a" in json.dumps(printed)
        assert scene.owner.tools(name, agents=["feat/a"], dry_run=True) == printed


def test_the_same_tasks_are_built_for_the_command_line_and_for_mcp(scene):
    world = scene.owner.world
    world.commit({"openspec/changes/login/tasks.md": "- [ ] Add a login form\n"})
    world.configure('[specs]\ntype = "openspec"')
    previewed = world.json("add", "--from-spec", "login", "--prompt", "Be brief.", "--dry-run")["agents"][0]
    [added] = scene.owner.tools("add_agent", spec="login", prompt="Be brief.")["agents"]
    assert added["branch"] == previewed["branch"]
    assert scene.project.tasks.get(added["agent_id"]).prompt == previewed["prompt"]
    assert previewed["prompt"].startswith("Be brief.\n\n")
