"""What `list`, `info` and MCP say of an agent's reply, gates, ports and distance from its base."""

import json
import time

from paw.ai_clis import hooks
from paw.branches import proposals
from paw.delivery import activity
from paw.ops import callers, overview
from paw.status import gate_results, listing


def listed(project):
    _, found = listing.survey(project)
    return {status.agent.branch: status.as_full_json() for status in found}


def hear(project, verb, **payload):
    agent = project.agent("feat/a")
    activity.hear(project, agent.id, agent.launch.id, verb, hooks.read(json.dumps(payload)), time.time())


def test_the_fields_follow_the_branch(world, project):
    world.configure('[supervisor]\ntest_command = "test ! -f bad"\n[worktree.ports]\nvars = ["PORT"]\nbase = 4100')
    good, bad = world.start("feat/a", "feat/b")
    world.commit({"good": ""}, good)
    world.commit({"bad": ""}, bad)
    world.commit({"later": ""})
    world.paw("verify", code=1)
    world.git("update-ref", "refs/remotes/origin/feat/a", "feat/a")
    proposals.table(project).put("feat-b", proposals.Proposal(url="https://example.com/1", trouble="it was refused"))

    first, second = (listed(project)[branch] for branch in ("feat/a", "feat/b"))
    assert (first["gates"], first["ahead"], first["behind"], first["pushed"]) == ("passed", 1, 1, True)
    assert (second["gates"], second["pushed"], second["pr_url"]) == ("failed", False, "https://example.com/1")
    assert first["ports"] == {"PORT": int(world.launches(good)[0]["env"]["PORT"])}
    assert "pull request: it was refused" in world.paw("list").stdout
    for_mcp = overview.session_status(project, callers.of_member("supervisor"))["agents"][0]
    assert (for_mcp["gates"], for_mcp["behind"], for_mcp["ports"]) == ("passed", 1, first["ports"])

    with gate_results.running(project, {"feat-a": project.git.tip("feat/a")}):
        assert listed(project)["feat/a"]["gates"] == "running"
    assert listed(project)["feat/a"]["gates"] == "passed"
    world.commit({"more": ""}, good)
    world.paw("land", "--dry-run", "feat/a")
    assert listed(project)["feat/a"]["gates"] is None


def test_a_reply_is_unread_until_the_person_has_seen_it(world, project):
    world.configure("", broker=False)
    world.start("feat/a")
    assert listed(project)["feat/a"]["last_reply"] is None
    hear(project, "stop", last_assistant_message="word " * 900 + "\n\nShall I \x1b[2Jgo on?")
    found = listed(project)["feat/a"]
    assert found["unread"] and len(found["last_reply"]) == 1000
    assert "new: “Shall I go on?”" in world.paw("list").stdout

    world.paw("logs", "feat/a", env={"CLAUDECODE": "1"})
    assert listed(project)["feat/a"]["unread"]
    world.paw("logs", "feat/a")
    assert not listed(project)["feat/a"]["unread"]

    hear(project, "stop", last_assistant_message="From a sub-agent", agent_id="7")
    assert listed(project)["feat/a"]["last_reply"].endswith("go on?")
