import os

import pytest

from paw.errors import Forbidden, PawError, UsageError
from paw.ops import changes, land, review
from paw.review import patch, reading
from paw.review.comments import Place
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from tests.mcp.client import Client

PERSON = Caller(SUPERVISOR, "owner")
LINES = "".join(f"line {number}\n" for number in range(1, 31))


def new_lines(project, agent):
    files = review.read(project, PERSON, agent, since_review=True).files
    return [(line.kind, line.text) for file in files for line in file.lines if line.kind in ("added", "removed")]


@pytest.mark.parametrize("how", ["rebase", "merge", "amend", "base amended"])
def test_only_the_agents_own_changes_are_new_since_a_review(world, project, crew, how):
    world.commit({"f": LINES})
    mine = LINES.replace("line 2\n", "reviewed\n")
    agent = crew.add("a", {"f": mine, "g": "reviewed\n"})
    review.approve(project, PERSON, agent)
    assert review.standing(project, PERSON, agent).review == "approved"
    if how == "base amended":
        world.git("commit", "--amend", "-qm", "Reworded")
    else:
        world.commit({"f": LINES.replace("line 29", "theirs"), "other": "theirs\n"})
    if how in ("rebase", "merge"):
        world.git(how, "main", cwd=agent.path)
    assert new_lines(project, agent) == []

    world.write({"g": "reviewed\nnew\n"}, agent.path)
    world.git("commit", "-qam", "More", *(["--amend"] if how == "amend" else []), cwd=agent.path)
    assert new_lines(project, agent) == [("added", "new")]
    assert [file.path for file in changes.summary(project, PERSON, agent, since_review=True).files] == ["g"]
    assert review.standing(project, PERSON, agent).review == "changed"


def test_how_a_conflict_was_settled_is_new(world, project, crew):
    world.commit({"f": LINES})
    agent = crew.add("a", {"f": LINES.replace("line 9\n", "mine\n").replace("line 20", "reviewed")})
    review.approve(project, PERSON, agent)
    world.commit({"f": LINES.replace("line 9\n", "theirs\n")})
    world.git("merge", "main", cwd=agent.path, code=1)
    world.commit({"f": LINES.replace("line 9\n", "both\n").replace("line 20", "reviewed")}, cwd=agent.path)
    found = new_lines(project, agent)
    assert ("added", "both") in found and ("added", "reviewed") not in found


def test_a_landing_takes_the_commit_that_was_read(world, project, crew):
    agent = crew.add("a")
    read = crew.tip("a")
    world.commit({"unread": "x\n"}, cwd=agent.path)
    with pytest.raises(UsageError, match="not a commit of a"):
        land.land(project, PERSON, [agent], at=world.commit({"later": "x\n"}))
    landing = land.land(project, PERSON, [agent], at=read, remove=True)
    assert landing.landed == ["a"] and not landing.removed
    assert crew.files() == {"a.txt", "later"}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["commit --amend -am Amended", "rebase --autostash main", "reset --hard HEAD~"])
def test_a_commit_that_the_agent_has_withdrawn_does_not_land(world, project, crew, how):
    agent = crew.add("a")
    read = crew.tip("a")
    world.commit({"theirs": "x\n"})
    world.write({"a.txt": "second thoughts\n"}, agent.path)
    world.git(*how.split(), cwd=agent.path)
    review.approve(project, PERSON, agent, read)  # so that the next review opens on what has changed

    said = world.paw("land", "a", "--at", read, code=1).stdout

    assert f"{read[:7]} is no longer on it" in said and "git paw review a" in said
    assert crew.files() == {"theirs"}
    assert not crew.feedback()


@pytest.mark.slow
def test_require_review_lands_only_an_approved_commit(world, project, crew):
    crew.gate("true", more="[land]\nrequire_review = true")
    approved, moved_on, unread = crew.add("a"), crew.add("b"), crew.add("c")
    on_top = crew.add("d", start="c")
    for agent in (approved, moved_on, on_top):
        review.approve(project, PERSON, agent)
    world.commit({"more": "x\n"}, cwd=moved_on.path)
    landing = crew.land(approved, moved_on, unread, on_top)
    assert landing.landed == ["a"]
    assert {one.branch: one.reason for one in landing.skipped} == {"b": "review", "c": "review", "d": "dependency"}


def test_a_verdict_outlasts_only_a_rebase_that_changes_nothing_of_the_agents(world, project, crew):
    agent = crew.add("a")
    before = review.approve(project, PERSON, agent)
    world.commit({"other": "x\n"})
    world.git("rebase", "main", cwd=agent.path)
    reading.carry_over(project, agent, before)
    assert review.standing(project, PERSON, agent).review == "approved"
    before = crew.tip("a")
    world.commit({"slipped in": "x\n"}, cwd=agent.path)
    reading.carry_over(project, agent, before)
    assert review.standing(project, PERSON, agent).review == "changed"


def test_only_the_person_reviews(project, crew):
    agent = crew.add("a")
    for caller in (Caller(agent.id, "worker", True), Caller(SUPERVISOR, "owner", True), Caller("x", "outsider")):
        with pytest.raises(Forbidden):
            review.approve(project, caller, agent)
        with pytest.raises(Forbidden):
            review.comment(project, caller, agent, [(Place("a.txt", 1, 1), "no")])
    assert review.standing(project, PERSON, agent).review is None


def test_comments_are_stored_all_or_none_and_kept_while_they_cannot_be_sent(project, crew):
    agent = crew.add("a")
    good = (Place("a.txt", 1, 1), "why")
    for bad in (Place("a.txt", 2, 2), Place("missing", 1, 1)):
        with pytest.raises(PawError):
            review.comment(project, PERSON, agent, [good, (bad, "this")])
    assert not review.standing(project, PERSON, agent).comments
    review.comment(project, PERSON, agent, [good, good])
    with pytest.raises(PawError, match="are kept"):
        review.send(project, PERSON, agent)
    standing = review.standing(project, PERSON, agent)
    assert standing.review is None
    assert [(one.commit, one.code, one.sent_at) for one in standing.comments] == [(crew.tip("a"), ["work"], None)]


def test_every_kind_of_change_is_matched_with_its_file(world, project):
    before = world.commit({"link": "a file\n", "moved": LINES, "gone": "x\n", "tool": "x\n"})
    world.git("mv", "moved", "né w\n\x1b[31m")
    world.git("rm", "-q", "gone", "link")
    os.symlink("tool", world.repo / "link")
    (world.repo / "tool").chmod(0o755)
    (world.repo / "binary").write_bytes(b"\0\1")
    (world.repo / "odd").write_bytes(b"diff --git a b\r\n@@ -1 +1 @@\n\xff\x0c\rz")
    world.git("add", "-A")
    files = {file.path: file for file in patch.between(project.git, before, world.git("write-tree"))}
    assert files["binary"].binary and files["né w\n\x1b[31m"].old.path == "moved" and not files["tool"].lines
    assert [files[name].total("removed") for name in ("gone", "link")] == [1, 1]
    added = [(line.number, patch.visible(line.text)) for line in files["odd"].lines if line.kind == "added"]
    assert added == [(1, "diff --git a b␍"), (2, "@@ -1 +1 @@"), (3, "<FF>␌␍z")]


@pytest.mark.slow
def test_comments_reach_the_agent_as_one_message(world):
    [tree] = world.start("a")
    world.commit({"src/x.py": "one\r\ntwo \x1b[2J\r\n", "y": "y\n"}, cwd=tree)
    world.write({"src/keep": ""})
    words = ["--comment", "x.py:2", "- not this", "--comment", "../README.md:1-2", "stale"]
    world.paw("review", "a", *words, cwd=world.repo / "src")
    [text] = world.inputs(tree)
    assert "README.md:1-2\n> one\n> two\nstale\n\nsrc/x.py:2\n> two ␛[2J\n- not this" in text.replace("\r", "\n")
    assert world.json("review", "a")["review"] == "commented"
    world.paw("review", "a", "--send", code=1)

    world.commit({"src/x.py": "fixed\n", "y": "z\n"}, cwd=tree)
    shown = world.paw("diff", "a", "--since-review", "--", "y").stdout
    assert "-y\n+z" in shown and "fixed" not in shown
    assert world.json("review", "a", "--approve")["review"] == "approved"


@pytest.mark.slow
def test_an_orchestrators_remarks_are_not_the_persons_review(world):
    [tree] = world.start("a")
    world.commit({"x": "one\n"}, cwd=tree)
    with Client(world) as orchestrator:
        assert orchestrator("comment_on_lines", agent="a", remarks={"x:1": "why"})["comments"] == 1
        assert "x:1\n> one\nwhy" in world.inputs(tree)[0].replace("\r", "\n")
        assert orchestrator("get_review", agent="a")["review"] is None
        assert "+one" in orchestrator("get_changes", agent="a", since_review=True, paths=["x"])["diff"]
