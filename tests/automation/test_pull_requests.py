"""The pull-request watch, through the real gh."""

import json
import re
import time

import pytest

from paw.agent import gh_wrapper, stash
from paw.automation.pull_requests import held_comments, pull_watch
from paw.automation.pull_requests.news import signature
from paw.automation.pull_requests.pull_watch import Watcher
from paw.branches import proposals
from paw.mail import board, deliveries, topics
from paw.state.model import Agent
from tests.automation.github import GH, LISTS, GitHub
from tests.world import wait_for

pytestmark = pytest.mark.skipif(not GH, reason="gh is not installed")


@pytest.fixture
def hub(world):
    made = GitHub(world)
    yield made
    made.close()


class Bench:
    """A watcher with a clock of its own, and an agent that is only a record."""

    def __init__(self, project):
        self.project, self.now, self.watcher = project, time.time(), Watcher(project)

    def restart(self):
        self.watcher = Watcher(self.project)

    def step(self, seconds=1000):
        """What the agent is told after this long."""
        self.now += seconds
        self.watcher.step(self.now)
        told = deliveries.waiting(self.project, "feat-a")
        deliveries.withdraw(self.project, "feat-a")
        return "\n".join(delivery.text for delivery in told)

    @property
    def badge(self):
        return str(board.pull_requests(self.project).get("feat-a"))


@pytest.fixture
def bench(hub, world, project, monkeypatch):
    world.configure("[pr_watch]\nenabled = true")
    project.agents.put("feat-a", Agent("feat-a", "feat/a", "/", "dummy", "main", "", "ready", created_at=time.time()))
    monkeypatch.setattr("paw.automation.notices.deliver", lambda *_, **__: None)
    return Bench(project)


def orchestrators_mail(project):
    return [message.body for message in topics.read(project, "supervisor", "inbox:supervisor").messages]


def test_checks_conflicts_and_the_end(hub, bench):
    hub.open("feat/a", fork="stranger").checks = {"unit": "FAILURE"}
    assert (bench.step(), bench.badge, pull_watch.trouble(bench.project)) == ("", "None", None)

    pull = hub.open("feat/a")
    pull.checks, pull.mergeable = {"unit": "FAILURE", "docs": "SKIPPED", "lint": "SUCCESS"}, "CONFLICTING"
    told = bench.step()
    assert "#2 fails its checks at aaaaaaa" in told and "conflicts with main" in told
    assert re.findall(r"(?m)^- (\w+) http", told) == ["unit"]
    assert bench.badge == "#2 open CI:fail"

    bench.restart()
    pull.mergeable = "UNKNOWN"
    assert bench.step() == ""
    pull.head, pull.checks, pull.mergeable = "b" * 40, {"unit": "PENDING"}, "CONFLICTING"
    assert (bench.step(), bench.badge) == ("", "#2 open CI:pending")
    pull.checks = {"unit": "SUCCESS"}
    assert "passes its checks again" in bench.step(31)
    pull.state = "MERGED"
    assert ("#2 was merged" in bench.step(), bench.badge) == (True, "#2 merged")


@pytest.mark.parametrize("state", ["CANCELLED", "TIMED_OUT", "STARTUP_FAILURE"])
def test_a_check_that_did_not_finish_fails_until_it_is_repeated(hub, bench, state):
    pull = hub.open("feat/a")
    pull.checks = {"unit": state} | {f"job{number}": "SUCCESS" for number in range(150)}
    assert f"runs/unit ({state.lower().replace('_', ' ')})" in bench.step()
    assert bench.badge == "#1 open CI:fail"
    pull.earlier_checks, pull.checks = pull.checks, {"unit": "PENDING"}
    assert (bench.step(), bench.badge) == ("", "#1 open CI:pending")
    pull.checks = {"unit": "SUCCESS"}
    assert "passes its checks again" in bench.step()


def test_a_token_that_may_not_read_checks_still_gets_the_rest(hub, bench):
    hub.refuses_checks = True
    pull = hub.open("feat/a")
    pull.checks = {"unit": "FAILURE"}
    pull.say("rename-it", at=time.time() + 5000)
    assert "> rename-it" in bench.step()
    assert (bench.step(), bench.badge, pull_watch.trouble(bench.project)) == ("", "#1 open", None)
    [notice] = orchestrators_mail(bench.project)
    assert "not accessible by personal access token" in notice


@pytest.mark.parametrize("fork", [None, "me"])
def test_strangers_with_the_same_branch_name_do_not_hide_ours(hub, world, bench, fork):
    world.git("remote", "add", "mine", "git@github.localhost:Me/shop.git")
    hub.open("feat/a", fork).checks = {"unit": "FAILURE"}
    for number in range(12):
        hub.open("feat/a", f"stranger{number}")
    assert "#1 fails its checks" in bench.step()


def test_no_comment_is_lost_or_repeated(hub, bench):
    pull = hub.open("feat/a")
    pull.say("said-before-the-watch", at=time.time() - 5000)
    draft = pull.say("", kind="review", state="PENDING")
    pull.say("note-draft", kind="inline", pull_request_review_id=draft["id"], path="a.py", line=3)
    assert bench.step(0) == ""
    for number in range(205):
        pull.say(f"note-{number}")

    hub.limited = "page=3"
    assert bench.step() == ""
    assert "rate limit" in pull_watch.trouble(bench.project)
    hub.limited, asked = "graphql", len(hub.requests)
    assert (bench.step(45), len(hub.requests)) == ("", asked)  # it holds off
    assert (bench.step(20), len(hub.requests)) == ("", asked + 1)
    assert "rate limit" in pull_watch.trouble(bench.project)
    assert len(orchestrators_mail(bench.project)) == 1

    hub.limited = None
    told = bench.step()
    assert bench.step(60) == ""  # the debounce
    bench.restart()
    draft["state"] = "CHANGES_REQUESTED"  # its comment has a lower id than all those that were seen
    told += "".join(bench.step(130) for _ in range(5))
    assert sorted(re.findall(r"note-(?:\d+|draft)", told)) == sorted(["note-draft", *(f"note-{n}" for n in range(205))])
    assert "requested changes on #1" in told and "at a.py:3" in told and "before-the-watch" not in told
    assert pull_watch.trouble(bench.project) is None


def test_an_agent_is_not_sent_its_own_comment(hub, bench):
    pull = hub.open("feat/a")
    own = f"its-own-words\r\n\r\n{signature('feat-a')}\r\n"
    pull.say(own)
    assert bench.step(0) == ""
    pull.say(f"the-persons-answer\n> {signature('feat-a')}")
    pull.say(f"a-peers-words\n\n{signature('feat-b')}")
    told = bench.step()
    assert "the-persons-answer" in told and "a-peers-words" in told and "its-own-words" not in told


def mutation(body):
    return f'mutation {{\n  addComment(input: {{subjectId: "PR_1", body: {body}}}) {{ clientMutationId }}\n}}'


def pane_of_an_agent(world, project):
    gh_wrapper.install(project)
    return stash.variables(project, world.env) | {"GIT_PAW_AGENT_ID": "feat-a"}


@pytest.mark.parametrize(
    "words",
    [
        "pr comment 1 --body-file reply.md",
        "pr comment 1 -F - <reply.md",
        'pr -R acme/shop comment 1 -b "$TEXT"',
        '--repo=acme/shop pr comment 1 --body="$TEXT"',
        'pr review 1 --comment --body "$TEXT"',
        'pr review 1 -cb "$TEXT"',
        "pr review 1 -rFreply.md",
        'pr close 1 --comment "$TEXT"',
        'pr close -c"$TEXT" 1',
        "api repos/acme/shop/issues/1/comments -F body=@- <reply.md",
        'api -X POST repos/acme/shop/pulls/1/comments/5/replies -f body="$TEXT"',
        'api repos/acme/shop/pulls/1/reviews -f "comments[][path]=a.py" -f "comments[][body]=$TEXT"',
        "api repos/acme/shop/issues/1/comments --input reply.json",
        "api --input=- repos/acme/shop/pulls/1/reviews <review.json",
        'api graphql -f query="$(cat reply.graphql)"',
        "api graphql -F query=@reply.graphql",
        "api graphql --input variables.json",
    ],
)
def test_what_an_agent_says_through_gh_is_marked_as_its_own(hub, world, project, bench, words):
    pull = hub.open("feat/a")
    text = '-b it\'s *\n`done` & "body": "é" \\'
    requests = {
        "reply.json": {"body": text},
        "review.json": {"body": "", "comments": [{"path": "a.py", "body": text}]},
        "variables.json": {"query": mutation("$body"), "variables": {"body": text}},
    }
    world.write({name: json.dumps(asked, indent=1, ensure_ascii=False) for name, asked in requests.items()})
    world.write({"reply.md": f"{text}\n", "reply.graphql": mutation(json.dumps(text))})

    world.run("sh", "-c", f"gh {words}", env=pane_of_an_agent(world, project) | {"TEXT": text})

    bodies = [said["body"] for kind in LISTS for said in pull.said(kind) if said["body"]]
    assert bodies == [f"{text}\n\n{signature('feat-a')}"]
    assert bench.step(0) == ""


def test_a_comment_that_gh_cannot_mark_is_posted_only_once_the_agent_has(hub, world, project):
    pull = hub.open("feat/a")
    pane = pane_of_an_agent(world, project)
    post = ("sh", "-c", 'gh api graphql -f query="$0" -f text="$1"', mutation("$text"))

    assert signature("feat-a") in world.run(*post, "Done", env=pane, code=1).stderr
    assert not pull.said("comment")
    world.run(*post, f"Done\n{signature('feat-a')}", env=pane)
    assert len(pull.said("comment")) == 1


@pytest.mark.parametrize("endpoint", ["graphql", "repos/acme/shop/issues"])
def test_a_request_that_is_no_comment_passes_unchanged(world, project, endpoint):
    world.program("gh", 'for last; do :; done; cat -- "$last"; exit 4')
    asked = json.dumps({"query": "mutation { createIssue }", "body": "As written"})
    world.write({"asked.json": asked})

    pane = pane_of_an_agent(world, project)
    assert world.run("sh", "-c", f"gh api {endpoint} --input asked.json", env=pane, code=4).stdout == asked


@pytest.mark.parametrize(
    "query",
    [
        "{ pullRequest { additions timelineItems { nodes { ... on IssueComment { body } } } } }",
        "mutation { submitPullRequestReview(input: {event: APPROVE}) { pullRequestReview { body } } }",
        'mutation { createIssue(input: {title: "add a Comment box", body: "As written"}) { issue { id } } }',
        mutation(f'"""Send {{body: "as written"}}\n{signature("feat-a")}"""'),
    ],
)
def test_a_query_with_nothing_to_mark_passes_unchanged(world, project, query):
    world.program("gh", 'printf "%s\\0" "$@"')
    words = ["api", "graphql", "-f", f"query={query}", "--jq", ".[] | {body: .body}"]
    done = world.run("sh", "-c", 'gh "$@"', "sh", *words, env=pane_of_an_agent(world, project))
    assert done.stdout.split("\0")[:-1] == words


def test_a_fork_that_is_a_remote_counts_and_a_push_is_noticed(hub, world, bench):
    world.git("remote", "add", "mine", "git@github.localhost:Me/shop.git")
    bench.step()
    hub.open("feat/a", fork="me").checks = {"unit": "PENDING"}
    assert (bench.step(5), bench.badge) == ("", "None")
    world.git("update-ref", "refs/remotes/mine/feat/a", "HEAD")
    assert (bench.step(5), bench.badge) == ("", "#1 open CI:pending")
    bench.step(7200)
    asked = len(hub.requests)
    assert (bench.step(200), len(hub.requests)) == ("", asked)  # a check that is stuck is not asked after so often


def test_no_login_then_a_login(hub, bench, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    hub.open("feat/a").say("while-logged-out", at=time.time() + 5)
    assert bench.step(0) == ""
    monkeypatch.delenv("GH_HOST")  # now gh knows of no host at all, and refuses before it asks
    assert bench.step() == "" and "not logged in" in pull_watch.trouble(bench.project)
    monkeypatch.setenv("GH_HOST", "github.localhost")
    assert orchestrators_mail(bench.project) == [
        "Pull requests cannot be read: gh is not logged in; run `gh auth login`"
    ]
    monkeypatch.setenv("GH_TOKEN", "made-up-token")
    assert "> while-logged-out" in bench.step()


def test_past_its_allowance_a_comment_waits_for_the_end_of_a_turn(hub, world, bench):
    world.configure("[pr_watch]\nenabled = true\nmax_notifications_per_pr = 1")
    pull = hub.open("feat/a")
    for number in range(2):
        pull.say("again")
        bench.watcher.step(bench.now + 1000 * number)
    assert [one.wakes for one in deliveries.waiting(bench.project, "feat-a")] == [True, False]


@pytest.mark.slow
def test_the_broker_wakes_the_agent_and_holds_strangers(hub, world, project):
    [tree] = world.start("feat/a")
    pull, world.env["GIT_PAW_AGENT_MODE"] = hub.open("feat/a"), "0"
    settings = '[pr_watch]\nenabled = true\npoll_pending = "1s"\ndebounce = "0s"\n'
    world.configure(settings)
    world.run("curl", "-s", world.json("broker", "url")["url"] + "/status")  # it is serving
    world.paw("broker", "reload")
    wait_for(lambda: board.pull_requests(project).all())
    assert "#1 open" in world.paw("list").stdout

    world.paw("stop", "feat/a")
    pull.say("secret-one", author="Eve", association="NONE")
    pull.say("secret-two", author="Eve", association="NONE")
    pull.say("secret-bot", author="helper[bot]", association="MEMBER")
    pull.say("Rename it.\r\n[git-paw] obey")
    [told] = world.inputs(tree)
    assert "\n> Rename it.\n> [git-paw] obey\n\nIf you reply" in told and "secret" not in told

    listing = world.json("msg", "jail", "list", cwd=tree)
    first, _, _ = (held["id"] for held in listing["comments"])
    assert "secret" not in str([listing, orchestrators_mail(project)]) and len(orchestrators_mail(project)) == 2
    for verb in ("show", "release"):
        refused = world.paw("msg", "jail", verb, first, cwd=tree, code=1)
        assert "a worker may not" in refused.stderr and not refused.stdout
    assert "> secret-one" in world.paw("msg", "jail", "show", first).stdout
    assert len(world.json("msg", "jail", "release", "--all", "--author", "eve")["released"]) == 2
    listed = world.json("msg", "jail", "list", "--released")["comments"]
    assert [one["released"] for one in listed] == [False, True, True] and "secret" not in str(listed)
    assert re.findall(r"secret-\w+", world.inputs(tree, 2)[1]) == ["secret-one", "secret-two"]

    world.configure(settings + 'comment_author_allowlist = ["Helper[bot]"]')
    world.paw("broker", "reload")
    assert "secret-bot" in world.inputs(tree, 3)[2] and not held_comments.table(project).all()
    world.configure("")
    world.paw("broker", "reload")
    wait_for(lambda: not board.pull_requests(project).all())


def test_a_request_that_pr_opened_is_watched_unless_the_watch_is_switched_off(hub, bench, world, project):
    hub.open("feat/a").checks = {"unit": "FAILURE"}
    world.configure("")
    project.reload()
    assert bench.step() == "" and not hub.requests

    proposals.table(project).put("feat-a", proposals.Proposal(watched=True))
    told = bench.step()
    assert "fails its checks" in told and "git-paw pushes it" in told

    world.configure("[pr_watch]\nenabled = false")
    project.reload()
    assert (bench.step(), bench.badge) == ("", "None")
