import os
import random
import signal
import subprocess

import pytest

from paw.errors import PawError, UsageError
from paw.land import landings
from paw.mail import post, protocol
from paw.state import tables
from tests.land.crew import NO_BAD, Crew
from tests.world import PAW, alive, wait_for


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def test_two_that_pass_alone_and_fail_together(world, crew):
    crew.gate('[ ! -e caller ] || grep -q old library || { echo "$PWD/caller: old is gone"; exit 3; }')
    world.commit({"library": "old\n"})
    before = crew.tip()
    crew.add("renames", {"library": "new\n"})
    crew.add("calls", {"caller": "old\n"})
    assert world.paw("verify").stdout == "Passed renames\nPassed calls\n"
    answer = world.json("land", code=1)
    assert (answer["target"], answer["head"], answer["landed"]) == ("main", crew.tip(), ["renames"])
    [rejected] = answer["rejected"]
    assert (rejected["branch"], rejected["reason"], answer["gate_runs"]) == ("calls", "gate", 4)
    assert "after renames" in rejected["detail"] and rejected["detail"].endswith("3:\ncaller: old is gone")
    assert world.git("reflog", "-2", "--format=%H", "main").split() == [crew.tip(), before]
    assert crew.tip("main^{tree}") == crew.runs[0] and crew.files() == {"library"}
    assert crew.feedback()["agent-calls"].startswith("[testing] ")
    assert [news["merged_branch"] for news in crew.said("advanced-main")] == ["renames"]
    assert [agent.work.landed for agent in crew.project.agents.all()] == [True, False]


@pytest.mark.slow
def test_sixteen_take_one_gate_run_and_at_most_eight_with_a_bad_one(world, crew):
    agents = [crew.add(f"b{number}") for number in range(16)]
    assert len(crew.land().landed) == 16 and len(crew.runs) == 1
    for bad in (agents[0], agents[9]):
        landings.undo(crew.project)
        world.commit({f"moved-{bad.id}": "so that no pass is remembered\n"})
        world.commit({"bad": "x\n"}, cwd=bad.path)
        for agent in agents:
            crew.finish(agent)
        before = len(crew.runs)
        landing = crew.land()
        assert ([one.branch for one in landing.rejected], len(landing.landed)) == ([bad.branch], 15)
        assert landing.gate_runs == len(crew.runs) - before <= 8
        assert crew.tip("main^{tree}") in crew.runs[before:]
        world.git("reset", "-q", "--hard", "HEAD~", cwd=bad.path)


@pytest.mark.parametrize("seed", range(3))
def test_the_outcome_is_that_of_landing_one_at_a_time(crew, seed):
    chance, expected, shared_taken = random.Random(seed), [], False
    for number in range(6):
        bad, shared = chance.random() < 0.35, chance.random() < 0.5
        crew.add(
            f"b{number}", {f"{'bad' if bad else 'good'}{number}": "x\n"} | ({"shared": str(number)} if shared else {})
        )
        if not bad and not (shared and shared_taken):
            expected.append(f"b{number}")
            shared_taken |= shared
    landing = crew.land(squash=bool(seed % 2))
    assert landing.landed == expected and len(landing.rejected) == 6 - len(expected)
    assert {name for name in crew.files() if name != "shared"} == {f"good{name[1:]}" for name in expected}


def test_a_conflict_goes_back_with_the_way_to_mend_it(world, crew):
    crew.add("a", {"README.md": "a\n"})
    crew.add("b", {"README.md": "b\n"})
    before = crew.tip()
    preview = world.paw("land", "--dry-run", code=1).stdout
    assert "Would land a\nWould reject b: it conflicts with main (after a) in README.md" in preview
    assert (crew.tip(), crew.runs, crew.feedback()) == (before, [], {})
    assert [(one.branch, one.reason) for one in crew.land().rejected] == [("b", "conflict")]
    told = crew.feedback()["agent-b"]
    assert all(f".git-paw/scripts/broker.sh {verb}" in told for verb in ("sync", "commit", "done"))


def test_a_target_that_already_fails_blames_nobody_and_a_fix_lands(world, crew):
    before = world.commit({"bad": "x\n"})
    crew.add("a")
    crew.add("b")
    assert "main fails by itself" in world.paw("land", code=1).stdout
    assert (crew.tip(), crew.feedback()) == (before, {})
    fix = crew.add("fix")
    world.git("rm", "-q", "bad", cwd=fix.path)
    world.git("commit", "-qm", "Mend", cwd=fix.path)
    crew.finish(fix)
    assert crew.land().landed == ["a", "b", "fix"]


def test_dependencies_set_the_order_and_hold_back_what_builds_on_a_rejection(world, crew):
    crew.add("late", after=["early"])
    crew.add("blocked")
    crew.add("early")
    crew.add("broken", {"bad": "x\n"})
    crew.add("stacked", start="broken")
    post.publish(crew.project, protocol.message("blocked", "agent-blocked", needs="it", sender="agent-late"))
    landing = crew.land()
    assert landing.landed == ["early", "late", "blocked"]
    assert landing.skipped == [("stacked", "it builds on broken, which did not land", True, "dependency")]


def test_without_names_only_clean_agents_that_are_done_land(world, crew):
    agents = {name: crew.add(name) for name in ("ready", "dirty", "went-on")}
    crew.add("silent", done_tip=None)
    world.commit({"half": "x"}, cwd=agents["went-on"].path)
    world.write({"draft": "x"}, cwd=agents["dirty"].path)
    crew.add("empty", {}, done_tip=crew.tip())
    crew.add("waits", {}, phase="queued", after=["empty"])
    crew.project.agents.update("agent-waits", after=["agent-empty"])
    landing = crew.land()
    assert landing.landed == ["ready"] and not landing.failed
    assert {skip.branch for skip in landing.skipped} == {"dirty", "went-on", "silent", "empty", "waits"}
    assert set(landing.unfinished) == {"dirty", "went-on", "silent"}
    assert crew.project.agent("waits").after == []
    assert not crew.land(agents["went-on"], only_done=True).landed
    landing = crew.land(agents["dirty"], remove=True)
    assert (landing.landed, landing.removed) == (["dirty"], [])
    assert (agents["dirty"].worktree / "draft").exists() and "draft" not in crew.files()


def test_nothing_lands_untested_unasked_or_for_a_worker(world, crew):
    agent, before = crew.add("a"), crew.tip()
    for command in (["land"], ["verify"], ["undo", "--land"]):
        assert "a worker may not" in world.paw(*command, env={"GIT_PAW_AGENT_ID": agent.id}, code=1).stderr
    crew.gate(None, setup_command="true")
    assert "--no-gates" in world.paw("land", code=2).stderr
    assert crew.tip() == before
    assert world.json("land", "--no-gates")["landed"] == ["a"] and not crew.said("verified")


def test_local_edits_survive_a_landing_and_its_undoing(world, crew):
    world.commit({"staged": "old\n", "edited": "old\n", ".gitignore": ".env\n"})
    crew.add("fine")
    crew.add("edits", {"edited": "theirs\n"})
    crew.add("adds", {"loose": "theirs\n"})
    crew.add("env", {".gitignore": "", ".env": "theirs\n"})
    local = dict.fromkeys(["staged", "edited", "loose", ".env"], "mine\n")
    world.write(local)
    world.git("add", "staged")
    world.git("config", "merge.autoStash", "true")
    status, before = world.git("status", "--porcelain"), crew.tip()

    def untouched():
        return world.git("status", "--porcelain") == status and all(
            (world.repo / name).read_text() == "mine\n" for name in local
        )

    landing = crew.land()
    assert landing.landed == ["fine"] and landing.failed and not crew.feedback() and untouched()
    assert [skip.branch for skip in landing.skipped if "would overwrite" in skip.detail] == ["edits", "adds", "env"]
    assert "Took back fine" in world.paw("undo", "--land").stdout
    assert crew.tip() == before and untouched() and not (world.repo / "fine.txt").exists()


def test_an_ignored_file_that_appears_during_the_gates_is_not_overwritten(world, crew):
    before = world.commit({".gitignore": ".env\n"})
    crew.add("env", {".gitignore": "", ".env": "theirs\n"})
    world.program("meddle", f"echo mine >{world.repo}/.env")
    crew.gate("meddle")
    with pytest.raises(PawError, match="main was left as it is"):
        crew.land()
    assert (crew.tip(), (world.repo / ".env").read_text()) == (before, "mine\n")


def test_a_target_that_moves_is_merged_and_tested_again(world, crew):
    agent = crew.add("a")
    meddle = f"cd {world.repo} && touch moved && git add moved && git commit -qm Moved"
    further = f"cd {agent.path} && git commit -qm More --allow-empty"
    world.program("meddle", f"if [ -e moved ]; then {further}; else {meddle}; fi")
    crew.gate("meddle")
    tested = crew.tip("a")
    assert crew.land().gate_runs == 2
    assert crew.files() == {"a.txt", "moved"} and crew.tip("main^{tree}") == crew.runs[-1]
    assert crew.tip("main^2") == tested and not crew.project.agent("a").work.landed


def test_targets_that_differ_or_are_elsewhere(world, crew):
    world.git("branch", "release")
    crew.add("a")
    crew.add("b", base="release")
    loose = crew.add("c", base=crew.tip())
    for agents, options in (((), {}), ((loose,), {}), ((), {"into": "main~0"})):
        with pytest.raises(UsageError, match="--into"):
            crew.land(*agents, **options)
    assert crew.land(loose, into="release").landed == ["c"]
    world.git("worktree", "add", "-q", other := world.base / "other", "release")
    world.git("-c", "sequence.editor=echo break >", "rebase", "-qi", "HEAD", cwd=other)
    with pytest.raises(PawError, match="being rebased"):
        crew.land(into="release")
    world.git("rebase", "--abort", cwd=other)
    assert crew.land(into="release").landed == ["a", "b"]
    assert (other / "b.txt").exists() and crew.files() == set()


def test_a_branch_goes_on_after_a_squash(world, crew):
    agent = crew.add("a", {"f": "first\n"})
    world.commit({"f": "second\n"}, cwd=agent.path, message="Second")
    crew.finish(agent)
    assert crew.land(squash=True).landed == ["a"]
    assert world.git("log", "-1", "--format=%B") == "Squash branch 'a' into main\n\n* Work of a\n* Second"
    assert not crew.land(squash=True).landed
    world.commit({"f": "third\n"}, cwd=agent.path, message="Third")
    crew.finish(agent)
    assert crew.land(squash=True).landed == ["a"]
    assert world.git("log", "--format=%s").split("\n") == ["Third", "Squash branch 'a' into main", "Change files"]
    assert (world.repo / "f").read_text() == "third\n"
    landings.undo(crew.project)
    assert crew.land(agent).landed == ["a"]


def test_commits_carry_the_user_s_identity_and_signature(world, crew):
    crew.add("a")
    signer = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo '-----BEGIN PGP SIGNATURE-----'"
    world.git("config", "commit.gpgSign", "yes")
    world.git("config", "gpg.program", "false")
    with pytest.raises(PawError, match="sign"):
        crew.land()
    assert crew.files() == set()
    world.git("config", "gpg.program", world.program("signer", signer))
    crew.land()
    commit = world.git("cat-file", "commit", "main")
    assert "gpgsig -----BEGIN" in commit and commit.count(" Test <test@example.invalid>") == 2


def test_undo_brings_back_a_deleted_branch_and_stops_where_the_target_has_moved(world, crew):
    before, tip = crew.tip(), crew.tip(crew.add("a", created_branch=True).branch)
    crew.add("b", {})
    assert crew.land(remove=True).removed == ["a"] and not crew.project.git.tip("a")
    world.commit({"later": "x\n"})
    assert "has moved since" in world.paw("undo", "--land", code=1).stderr
    world.git("reset", "-q", "--hard", "HEAD~")
    assert world.json("undo", "--land")["branches"] == ["a"]
    assert (crew.tip(), crew.tip("a")) == (before, tip)
    with pytest.raises(PawError, match="no landing"):
        landings.undo(crew.project)


def test_two_at_once_land_each_branch_once(world, crew):
    crew.add("a")
    crew.add("b")
    options = {"cwd": world.repo, "env": world.env, "stdout": subprocess.DEVNULL}
    both = [subprocess.Popen([*PAW, "land"], **options) for _ in range(2)]
    assert [process.wait(60) for process in both] == [0, 0]
    assert len(crew.runs) == 1 and [news["merged_branch"] for news in crew.said("advanced-main")] == ["a", "b"]


@pytest.mark.slow
def test_killed_at_any_git_call_the_target_is_old_or_verified_and_the_next_land_finishes(world, crew):
    """Each round kills `land` just after a later git call. Calls that only read are no new step."""
    agent = crew.add("a")
    crew.add("waits", {}, phase="queued")
    real, left, old = world.run("sh", "-c", "command -v git").stdout.strip(), world.base / "left", crew.tip()
    world.program(
        "git",
        f'{real} "$@"; code=$?\n'
        'case "$LANDING $* " in 1*" commit-tree "* | 1*" add "* | 1*" read-tree "* | 1*" checkout "* | 1*" merge "*)\n'
        f'  echo $(($(cat {left}) - 1)) >{left}; [ "$(cat {left})" != 0 ] || kill -9 $PPID ;;\n'
        "esac; exit $code",
    )
    seen = []
    for step in range(1, 20):
        crew.project.agents.update("agent-waits", after=["agent-a"])
        crew.finish(agent)
        left.write_text(str(step))
        if not world.paw("land", env={"LANDING": "1"}, code=None).returncode:
            break
        seen.append(crew.tip() == old)
        assert crew.tip() == old or crew.tip("main^{tree}") == crew.runs[-1]
        crew.land()
        assert crew.files() == {"a.txt"} and not world.git("status", "--porcelain")
        assert crew.project.agent("waits").after == [] and len(crew.said("advanced-main")) == step
        landings.undo(crew.project)
        for space in (tables.PASSES, tables.SCRATCH):
            crew.project.table(space, tuple).clear()
    assert len(seen) >= 5 and all(seen[:-1]) and not seen[-1]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_gate_does_not_outlive_a_killed_land_for_long(world, crew, how):
    crew.add("a")
    record = world.base / "gate.pid"
    crew.gate(f"echo $$ >{record}.new; mv {record}.new {record}; exec sleep 100")
    with subprocess.Popen([*PAW, "land"], cwd=world.repo, env=world.env, start_new_session=True) as process:
        wait_for(record.exists)
        os.killpg(process.pid, how)
    wait_for(lambda: not alive(int(record.read_text())))
    assert crew.files() == set()
    crew.gate(NO_BAD)
    assert crew.land().landed == ["a"]


def test_a_sparse_checkout_hides_nothing_from_the_gates(world):
    world.configure('[supervisor]\ntest_command = "test ! -e lib/broken"', broker=False)
    world.commit({"app/x": "1", "lib/x": "1"})
    world.git("sparse-checkout", "set", "app")
    [tree] = world.start("a")
    world.git("sparse-checkout", "add", "lib", cwd=tree)
    world.commit({"lib/broken": "1"}, tree)
    assert world.json("land", "a", code=1)["rejected"][0]["reason"] == "gate"
    assert world.agents()["a"]["rejected"] == "testing"


def test_a_submodule_commit_that_nobody_else_has_does_not_land(world):
    world.configure('[supervisor]\ntest_command = "true"', broker=False)
    allow = ["-c", "protocol.file.allow=always"]
    world.git(*allow, "submodule", "add", "-q", world.make_repo("library"), "lib")
    world.git("commit", "-qm", "Add the library")
    [tree] = world.start("a")
    world.git(*allow, "submodule", "update", "-q", "--init", cwd=tree)
    world.commit({"new": "1"}, tree / "lib")
    world.git("commit", "-qam", "Move the library on", cwd=tree)
    assert "push that commit" in world.json("land", "a", code=1)["rejected"][0]["detail"]


def test_work_that_has_landed_on_its_own_base_stays_out_of_another(crew, world):
    world.git("branch", "release")
    backport = crew.add("backport", start="release", base="release")
    assert crew.land(backport).target == "release"
    crew.add("feature")
    assert crew.land().landed == ["feature"]
    assert crew.files() == {"feature.txt"}
