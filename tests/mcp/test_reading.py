import json
import os

import pytest

from paw.caws import setup
from tests.caws.examples import SPEC
from tests.mcp.client import Client

CONFIG = ".git-paw/config.toml"


def test_without_a_session_or_documents_every_answer_is_empty(served):
    world, call = served
    empty = {
        "get_intents": {"intents": []},
        "get_conflicts": {"conflicts": []},
        "get_adrs": {"adrs": []},
        "list_docs": {"docs": []},
        "get_specs": {"specs": [], "warnings": []},
        "get_dependency_graph": {"nodes": [], "edges": []},
        "get_session_status": {"session": None},
        "get_session_summary": {"summary": None},
        "radar": {"conflicts": [], "overlaps": [], "unread": {}, "breaks_together": []},
    } | {f"get_{name}": {"content": None} for name in ("dod", "readme", "constitution", "test_strategy")}
    assert {tool: call(tool) for tool in empty} == empty
    assert call("get_intent", branch_id="a") == {"intent": None}
    assert call("get_task", spec="a", id=1) == {"task": None}
    assert call("wait_for_events")["no_session"] and call("stop_session")["no_session"]
    assert [section["entries"] for section in call("get_learnings")["sections"]] == [[]] * 4
    assert call("read_messages")["messages"] == []
    assert "no session" in call.error("publish_status", message="hello")
    assert not (world.home / ".local").exists()
    assert call.info["name"] == "shop-paw" and "call get_adrs" in (world.base / "mcp.log").read_text()
    assert "check_scope" not in call.tools()


@pytest.fixture(scope="module")
def secrets(served):
    world, _ = served
    world.commit({".gitignore": ".env\nprivate/\n", "src/a.py": "needle one\n", "moved/b.txt": "tracked\n"})
    world.write({".env": "needle SECRET\n", "private/x.md": "needle SECRET\n", ".git/x": "needle SECRET\n"})
    world.write({"outside/b.txt": "needle SECRET\n"}, cwd=world.base)
    world.write({"src/new é.txt": "needle two\r\n", "big.txt": "x" * (2 << 20), "blob": "\0"})
    (world.repo / "moved/b.txt").unlink()
    (world.repo / "moved").rmdir()
    links = {"to-env": ".env", "to-git": ".git", "to-out": "../outside/b.txt", "moved": "../outside"}
    for name, target in (links | {"to-a": "src/a.py", "loop": "loop"}).items():
        (world.repo / name).symlink_to(target)
    os.mkfifo(world.repo / "pipe")


@pytest.mark.parametrize(
    "path",
    [
        *(".env", "private/x.md", ".git/x", ".GIT/x", "src/../.git/x", "../outside/b.txt", "to-env", "to-git/x"),
        *("to-out", "moved/b.txt", "loop", "pipe", "src", "*", ":/.env", "none", "big.txt", "blob", ""),
    ],
)
def test_what_git_does_not_list_is_not_read(served, secrets, path):
    answer = served[1]("read_file", path=path)
    assert answer["content"] is None and answer["message"]


def test_files_are_listed_read_and_searched(served, secrets):
    world, call = served
    assert call("list_files", subpath="src") == {"files": ["src/a.py", "src/new é.txt"]}
    assert not {".env", "private/x.md", ".git/x"} & set(call("list_files")["files"])
    for path in ("src/a.py", "to-a", str(world.repo / "src/a.py")):
        assert call("read_file", path=path) == {"content": "needle one\n"}
    world.git("config", "color.grep", "always")
    assert call("search_code", query="needle")["matches"] == [
        {"path": "src/a.py", "line_number": 1, "line": "needle one"},
        {"path": "src/new é.txt", "line_number": 1, "line": "needle two"},
    ]
    for subpath in (".git", "to-git", "private", ".env", "to-env", ":(top)"):
        assert call("search_code", query="needle", subpath=subpath)["matches"] == []
        assert call("list_files", subpath=subpath) == {"files": []}
    assert "outside" in call.error("search_code", query="needle", subpath="moved")
    assert len(call("search_code", query="ne+dle", regex=True)["matches"]) == 2
    assert "search failed" in call.error("search_code", query="(", regex=True)
    assert "null" in call.error("read_file", path="a\0b")
    world.write({"many.txt": "--again\n" * 5000})
    found = call("search_code", query="--again")
    assert (len(found["matches"]), found["truncated"]) == (200, True)


def test_history_and_names_that_look_like_options(served):
    world, call = served
    world.git("worktree", "add", "-qb", "feat/x", tree := world.base / "x")
    tip = world.commit({"README.md": "one\n2\n2b\nthree\n", "logo": "\0"}, cwd=tree, message="Count")
    assert {"name": "feat/x", "head": tip, "current": False, "worktree": True} in call("get_branches")["branches"]
    [commit] = call("get_recent_commits", branch="feat/x", limit=1)["commits"]
    assert (commit["sha"], commit["author"], commit["subject"]) == (tip, "Test", "Count")
    diff = call("get_diff", branch="feat/x")
    assert [diff[key] for key in ("base", "files_changed", "insertions", "deletions")] == ["main", 2, 2, 1]
    assert diff["diff"].strip() == world.git("diff", "main...feat/x")
    option = f"--output={world.base}/written"
    assert call("get_recent_commits", branch=option) == {"commits": []}
    assert call("get_diff", branch=option)["diff"] == call("get_diff", branch="main", base=option)["diff"] == ""
    assert not list(world.base.glob("written*"))


def test_documents(served, secrets):
    world, call = served
    world.write(
        {
            CONFIG: '[governance]\nadr = "adr"\ndocs = "docs"\ndod = "DOD.md"\nreadme = "README.md"\n'
            'security = "to-env"\ntest_strategy = "gone.md"\n',
            "adr/0001-use-sqlite.md": "\ufeff# Use SQLite\r\n\r\n## Status\r\n\r\nAccepted\r\n",
            "adr/0002-drop-redis.md": "# Drop Redis\n\n**Status:** Proposed\n\nNo cache.\n",
            "docs/guide/a.md": "Guide\n",
        }
    )
    world.commit({"DOD.md": "- [x] Tests\n* [ ] Docs\n- [ ] Changelog\n"})
    world.git("worktree", "add", "-qb", "ticks", tree := world.base / "ticks")
    world.commit({"DOD.md": "* [X] Docs\n"}, cwd=tree)
    assert [(adr["id"], adr["title"], adr["status"]) for adr in call("get_adrs")["adrs"]] == [
        ("0001-use", "Use SQLite", "Accepted"),
        ("0002-drop", "Drop Redis", "Proposed"),
    ]
    assert call("get_adr", query="no CACHE")["adr"]["id"] == "0002-drop"
    assert call("list_docs") == {"docs": [{"path": "guide/a.md"}]}
    assert call("get_doc", path="guide/a.md") == {"content": "Guide\n"}
    assert call("get_doc", path="../README.md")["content"] is None
    assert call("get_readme") == {"content": "one\ntwo\nthree\n"}
    assert [item["complete"] for item in call("check_dod", branch="ticks")["items"]] == [True, True, False]
    assert "ignored" in call.error("get_security_checklist")
    assert "gone.md" in call.error("get_test_strategy")
    assert call("get_skill", name="coordination")["skill"]["source"] == "embedded"
    (world.repo / ".agents/skills/leak").mkdir(parents=True)
    (world.repo / ".agents/skills/leak/SKILL.md").symlink_to(world.repo / ".env")
    assert call("get_skill", name="leak")["skill"] is call("get_skill", name="../x")["skill"] is None


def test_each_named_document_is_read(served):
    world, call = served
    keys = ("dod", "constitution", "security", "test_strategy")
    world.write({f"{key}.md": key for key in keys})
    world.write({CONFIG: "[governance]\n" + "".join(f'{key} = "{key}.md"\n' for key in keys)})
    assert call("get_dod") == {"content": "dod"}
    assert call("get_constitution") == {"content": "constitution"}
    assert call("get_security_checklist") == {"content": "security"}
    assert call("get_test_strategy") == {"content": "test_strategy"}


def test_specs(served, secrets):
    world, call = served
    page = "---\npaw_status: pending\npaw_after: db\n---\n# Log in\n- [x] Form\n- [ ] Session\n"
    world.write({CONFIG: '[specs]\ntype = "markdown"\n', "specs/login.md": page})
    (world.repo / "specs/leak.md").symlink_to("../private/x.md")
    listing = call("get_specs")
    assert [(spec["id"], spec["title"]) for spec in listing["specs"]] == [("login", "Log in")]
    assert "git ignores leak.md" in listing["warnings"][0] and "ignores" in call.error("get_spec", id="leak")
    assert call("get_spec", id="login")["spec"]["artifacts"] == [{"name": "login", "content": page}]
    assert call("get_task", spec="login", id=2)["task"]["description"] == "Session"
    assert [task["complete"] for task in call("get_tasks", spec="login")["tasks"]] == [True, False]
    assert call("get_dependency_graph")["edges"] == [{"from": "login", "to": "db"}]


def test_governance(world, project):
    setup.initialise(project)
    draft = SPEC.replace("AUTH-1", "AUTH-2").replace("state: active", "state: draft")
    world.write({".caws/specs/AUTH-1.yaml": SPEC, ".caws/specs/AUTH-2.yaml": draft})
    world.paw("evidence", "record", "--type", "test", "--spec", "AUTH-1", "--data", '{"name":"t","status":"pass"}')
    with Client(world) as call:
        assert [(spec["id"], spec["backend"]) for spec in call("get_specs")["specs"]] == [("AUTH-1", "caws")]
        assert call("get_spec", id="AUTH-1")["spec"]["artifacts"][0]["content"] == SPEC
        assert "then a session starts" in call("get_task", spec="AUTH-1", id="a1")["task"]["description"]
        assert call("get_governance_status")["specs"] == {"draft": 1, "active": 1}
        assert call("check_scope", path="src/auth/a.py", spec="AUTH-1")["decision"] == "admit"
        assert call("check_scope", path="src/auth/keys/a", spec="AUTH-1")["decision"] != "admit"
        assert [event["data"]["command"] for event in call("list_evidence")["events"]] == ["t"]
        assert [spec["id"] for spec in call("list_governed_specs", state="draft")["specs"]] == ["AUTH-2"]
        assert call("get_governed_spec", id="AUTH-1")["risk_tier"] == 3
        assert call("list_waivers")["waivers"] == [] and "gates" in call("get_policy")["policy"]
        assert "AUTH-1" in call("start_session", from_all_specs=True, dry_run=True)["output"]


def test_a_server_that_cannot_start_says_why_off_the_stream(world):
    done = world.paw("mcp", "--log-file", "no/such/folder", code=1)
    assert done.stdout == "" and "no/such/folder" in done.stderr


def test_calls_that_are_piped_in_are_answered(world):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    lines = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "list_files", "arguments": {}}},
    ]
    printed = world.paw("mcp", input="".join(json.dumps({"jsonrpc": "2.0", **line}) + "\n" for line in lines)).stdout
    assert json.loads(printed.splitlines()[1])["result"]["structuredContent"] == {"files": ["README.md"]}
