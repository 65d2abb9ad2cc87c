"""`pr` through the real gh and glab."""

import os
import signal
import subprocess

import pytest

from paw.team.keeper import Keeper
from tests.team.forges import GH, TOKEN, GitHub, GitLab
from tests.team.kit import Remote, reasons, states
from tests.world import PAW

needs_gh = pytest.mark.skipif(not GH, reason="gh is not installed")
each_forge = pytest.mark.parametrize(
    "kind",
    [pytest.param(GitHub, marks=[pytest.mark.slow, needs_gh]), pytest.param(GitLab, marks=pytest.mark.forge)],
)


@pytest.fixture
def start_forge(world, team, monkeypatch):
    started = []

    def start(kind, **options):
        forge = kind(world, **options)
        started.append(forge)
        world.env |= forge.env
        for name, value in forge.env.items():
            monkeypatch.setenv(name, value)
        forge.serve(team.remote)
        return forge

    yield start
    for forge in started:
        forge.close()


@pytest.fixture
def forge(start_forge, kind):
    return start_forge(kind)


@needs_gh
def test_gh_opens_a_request(team, start_forge):
    forge = start_forge(GitHub)
    team.add("a")
    [opened] = team.pr(no_gates=True).pull_requests
    assert tuple(opened) == ("a", "main", "http://github.localhost/acme/shop/pull/1", "opened")
    assert [(one.branch, one.title, one.draft) for one in forge.requests] == [("a", "Work of a", False)]


@each_forge
def test_a_draft_gets_the_task_and_the_template_and_an_update_keeps_a_persons_edits(team, project, forge):
    team.remote.push({".github/PULL_REQUEST_TEMPLATE.md": "\ufeff- [ ] Read\r\n"})
    agent = team.add("fix/a+b&c", {"a": "1\n"})
    project.tasks.update(agent.id, prompt='Greet @all with "grüß" {owner} :id')
    assert states(team.pr(draft=True)) == {agent.branch: "opened"}
    [request] = forge.requests
    assert request.draft and 'Greet @all with "grüß" {owner} :id' in request.body
    assert request.body.endswith("\n- [ ] Read")

    request.title = "My title"
    request.body = "My words\n" + request.body.replace("[ ]", "[x]")
    team.commit(agent, {"more": "1\n"})
    assert states(team.pr()) == {agent.branch: "updated"} and forge.requests == [request]
    assert request.body.startswith("My words\n") and request.body.endswith("- [x] Read")
    assert f"More of {agent.branch}" in request.body and (request.title, request.draft) == ("My title", True)
    assert not any(call.startswith("CONNECT") for call in forge.calls)


@each_forge
def test_a_fork_gets_its_own_request_beside_one_from_a_branch_of_the_same_name(team, world, forge):
    upstream = Remote(world, "upstream")
    world.git("config", "--remove-section", f"url.{team.remote.path}")
    forge.serve(upstream, "acme", "upstream")
    forge.serve(team.remote, "me")
    upstream.git("push", "-q", "origin", "main:a")
    forge.add("acme", "a", "main", "Theirs", "")
    team.add("a", base="upstream/main")

    assert states(team.pr()) == {"a": "opened"}
    assert [(one.owner, one.title) for one in forge.requests] == [("acme", "Theirs"), ("me", "Work of a")]
    assert upstream.tip("a") == upstream.tip() and team.remote.tip("a") == team.tip("a")


@each_forge
def test_a_stacked_request_is_retargeted_when_the_one_below_is_merged(team, forge):
    team.add("lower")
    team.add("upper", base="lower")
    team.pr()
    lower, upper = forge.requests
    assert (lower.base, upper.base) == ("main", "lower") and "Work of lower" not in upper.body

    team.remote.merge("lower")
    lower.is_open = False
    assert team.sync().warnings == [] and upper.base == "main"
    assert states(team.pr()) == {"upper": "updated"} and "Work of lower" not in upper.body


@each_forge
def test_a_lost_login_and_the_rate_limit_are_named_and_asked_about_once(team, forge):
    team.add("a")
    team.add("b")
    forge.log_in("expired")
    said = reasons(team.pr(no_gates=True))
    assert f"auth login --hostname {forge.host}" in said["b"] and len(forge.calls) == 1

    forge.log_in(TOKEN)
    forge.limited = True
    assert "rate limit" in reasons(team.pr(no_gates=True))["b"] and len(forge.calls) == 2

    forge.limited = False
    assert states(team.pr(no_gates=True)) == {"a": "opened", "b": "opened"}


@each_forge
def test_a_program_that_never_logged_in_is_named(team, world, forge, kind):
    team.add("a")
    world.run("rm", "-r", world.home / ".config" / ("gh" if kind is GitHub else "glab-cli"))
    team.remote.pose_as(f"https://{kind.__name__.lower()}.com/acme/shop.git")
    assert "is not logged in" in reasons(team.pr(no_gates=True))["a"]


@each_forge
def test_no_token_is_sent_to_a_host_that_the_program_does_not_know(team, forge, monkeypatch):
    for name in ("GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.setenv(name, TOKEN)
    team.remote.pose_as("http://other.invalid/acme/shop.git")
    team.add("a")
    assert states(team.pr(no_gates=True)) == {"a": "pushed"} and forge.calls == []


@pytest.mark.forge
def test_a_host_may_have_a_port(team, start_forge):
    start_forge(GitLab, host=None)
    team.add("a")
    assert states(team.pr(no_gates=True)) == {"a": "opened"}


@each_forge
def test_only_the_person_reopens_work_whose_request_was_closed(team, project, forge):
    agent = team.add("a")
    team.pr()
    pushed = team.remote.tip("a")
    forge.requests[0].is_open = False
    team.commit(agent, {"more": "1\n"})
    Keeper(project).step()
    assert len(forge.requests) == 1 and team.remote.tip("a") == pushed
    assert states(team.pr()) == {"a": "opened"}


@each_forge
def test_pr_killed_at_each_step_leaves_one_request(team, world, forge):
    """The forge has acted each time, and `pr` dies before it hears of that."""
    agent = team.add("a")
    pid_file = world.base / "pid"

    def run_pr():
        script = f'echo $$ >{pid_file}; exec "$@"'
        argv = ["sh", "-c", script, "sh", *PAW, "pr", "--no-gates"]
        return subprocess.run(argv, cwd=world.repo, env=world.env, start_new_session=True, timeout=100).returncode

    def kill_at(method):
        def kill():
            if forge.calls[-1] in method:
                os.killpg(int(pid_file.read_text()), signal.SIGKILL)

        forge.before_reply = kill
        assert run_pr() == -signal.SIGKILL

    team.remote.hook("post-receive", f'rm "$0"; kill -s KILL -- "-$(cat {pid_file})"')
    assert run_pr() == -signal.SIGKILL and team.remote.tip("a")
    kill_at(["GET"])
    kill_at(["POST"])
    team.commit(agent, {"more": "1\n"})
    kill_at(["PATCH", "PUT"])

    forge.before_reply = lambda: None
    assert run_pr() == 0
    assert forge.calls.count("POST") == 1 and "More of a" in forge.requests[0].body
