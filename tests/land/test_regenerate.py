"""Conflicts that need no agent: `[land.regenerate]`, git's union merge, and the radar's agreeing with `land`."""

import json
import shutil
from contextlib import closing

import pytest

from paw.branches import rebase
from paw.branches.merged import Judge
from paw.errors import PawError
from paw.land.ahead import worker
from paw.land.verify import verify
from paw.mail import board
from paw.radar import compare
from paw.team.sync import sync
from tests.land.crew import Crew
from tests.land.radar_kit import Rig

LOCK = 'echo ran >>"$DUMMY_RECORDS/locks"; ls needs >deps.lock'
IS_LOCKED = "ls needs | cmp - deps.lock"


def configure(crew, command=LOCK, gate=IS_LOCKED, more=""):
    crew.gate(gate, f'[land.regenerate]\n"deps.lock" = {json.dumps(command)}\n{more}')


def needing(name, **more):
    return {f"needs/{name}": "", "deps.lock": f"base\n{name}\n", **more}


def lock_runs(world):
    path = world.records / "locks"
    return len(path.read_text().split()) if path.exists() else 0


def radar(project):
    report = compare.scan(project)
    return [found.files for found in report.conflicts], [found.files for found in report.overlaps]


@pytest.fixture
def crew(world, project):
    world.commit({"needs/base": "", "deps.lock": "base\n"})
    crew = Crew(world, project)
    configure(crew)
    return crew


@pytest.mark.parametrize("squash", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_lock_file_is_written_anew_and_nothing_else_is_taken(world, crew, squash):
    install = f"[worktree.hooks]\non_create = {json.dumps(IS_LOCKED)}"  # refuses a stale lock file, as `npm ci` does
    configure(crew, f"{LOCK}; echo more >>README.md; touch stray", more=install)
    for name in ("one", "two"):
        crew.add(name, needing(name))
    before = crew.tip()

    assert crew.land(dry_run=True).landed == ["one", "two"]
    assert lock_runs(world) == 0
    assert crew.land(squash=squash).landed == ["one", "two"]

    assert world.git("show", "main:deps.lock").split() == ["base", "one", "two"]
    assert world.git("diff", "--name-only", before, "main").split() == ["deps.lock", "needs/one", "needs/two"]
    assert crew.runs == [crew.tip("main^{tree}")]
    assert crew.land().landed == []
    assert Judge(crew.project).is_merged(crew.project.agent("two"))


@pytest.mark.slow
def test_replayed_commits_keep_their_messages(world, crew):
    world.commit({"dropped": ""})
    crew.add("one", needing("one"))
    world.git("reset", "--hard", "HEAD^")
    world.commit(needing("two"))

    assert crew.land().landed == ["one"]

    assert world.git("log", "-1", "--format=%s", "main^2") == "Work of one"
    assert world.git("show", "main^2:deps.lock").split() == ["base", "one", "two"]
    assert "dropped" not in crew.files()


def test_one_result_serves_verify_the_agents_own_sync_and_land(world, project, crew):
    configure(crew, f"{LOCK}; echo $$ >>deps.lock", gate="grep -q one deps.lock")
    one = crew.add("one", needing("one"))
    world.commit(needing("two"))

    assert [verdict.result for verdict in verify(project, None)] == ["passed"]
    assert crew.land().gate_runs == 0
    landed = crew.tip("main^{tree}")
    world.git("reset", "--hard", "HEAD^")
    rebase.sync(project, one)

    assert crew.tip("one^{tree}") == landed
    assert lock_runs(world) == 1


@pytest.mark.slow
def test_land_takes_what_was_settled_and_tested_ahead(world, project, crew):
    configure(crew, f"{LOCK}; echo $$ >>deps.lock", gate="true", more="[land]\nahead = true")
    project.update_session(status="active")
    for name in ("one", "two"):
        crew.add(name, needing(name))
    worker.catch_up(project)
    runs = lock_runs(world)

    landing = crew.land()

    assert (landing.landed, landing.gate_runs) == (["one", "two"], 0)
    assert lock_runs(world) == runs == 1


@pytest.mark.slow
def test_sync_settles_it_in_the_agents_branch(world, project, crew):
    one = crew.add("one", needing("one"))
    world.commit(needing("two"))
    assert sync(project, None, dry_run=True).updated == ["one"]
    assert lock_runs(world) == 0

    assert sync(project, None, dry_run=False).updated == ["one"]

    assert (world.base / "agent-one/deps.lock").read_text().split() == ["base", "one", "two"]
    assert world.git("status", "--porcelain", cwd=one.worktree) == ""
    assert crew.tip("one^2") == crew.tip()
    assert project.fresh(one).work.done_tip == crew.tip("one")


@pytest.mark.slow
def test_an_agents_own_sync_runs_no_command_and_names_it(world, project, crew):
    one = crew.add("one", needing("one"))
    world.commit(needing("two"))
    assert f"`{LOCK}`" in rebase.sync(project, one)
    assert lock_runs(world) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "reason", "said"),
    [
        ("echo no registry; exit 3", "conflict", "failed with exit 3:\nno registry"),
        ("true", "conflict", "brings back nothing of what the branch changed"),
        ("ln -sf README.md deps.lock", "conflict", "left no file at deps.lock"),
        ("echo wrong >deps.lock", "gate", "the test gate"),
    ],
)
def test_what_is_not_settled_goes_back(world, crew, command, reason, said):
    configure(crew, command)
    crew.add("one", needing("one"))
    world.commit(needing("two"))

    [rejection] = crew.land().rejected

    assert rejection.reason == reason
    assert said in crew.feedback()["agent-one"]


@pytest.mark.slow
def test_no_command_runs_for_work_that_is_held(world, crew):
    crew.gate(IS_LOCKED, f'[land]\nrequire_review = true\nregenerate."deps.lock" = {json.dumps(LOCK)}')
    crew.add("one", needing("one"))
    world.commit(needing("two"))
    assert [skip.reason for skip in crew.land().skipped] == ["review"]
    assert lock_runs(world) == 0


@pytest.mark.slow
def test_the_command_is_confined_as_a_gate_is(world, crew):
    if world.run("sh", "-c", "bwrap --ro-bind / / true", code=None).returncode:
        pytest.skip("bubblewrap cannot run here")
    command = f"ls needs >deps.lock; cd {world.base}; cd {world.repo.name}; touch escaped; true"
    configure(crew, command, gate=None, more="[sandbox]\nenabled = true")
    crew.add("one", needing("one"))
    world.commit(needing("two"))
    assert crew.land(no_gates=True).landed == ["one"]
    assert world.git("status", "--porcelain") == ""


def test_a_tracked_command_needs_consent(world, project, crew):
    crew.gate(IS_LOCKED)
    world.commit({".git-paw/config.toml": f'[land.regenerate]\n"deps.lock" = {json.dumps(LOCK)}\n'})
    project.reload()
    crew.add("one", needing("one"))
    world.commit(needing("two"))
    with pytest.raises(PawError, match="config trust"):
        crew.land()
    assert crew.land(no_gates=True).landed == []
    assert lock_runs(world) == 0


@pytest.mark.parametrize("line", ['"../x" = "a"', '"*.lock" = "a"', '"x" = " "'])
def test_a_bad_entry_is_named(crew, line):
    with pytest.raises(PawError, match=r"land\.regenerate"):
        crew.gate("true", f"[land.regenerate]\n{line}")


NOTES = ({"notes": "one\n"}, {"notes": "two\n"})
UNION = "notes merge=union\n"


@pytest.mark.parametrize(
    ("case", "conflicts"),
    [
        ("lock", []),
        pytest.param("lock and notes", [["deps.lock", "notes"]], marks=pytest.mark.slow),
        pytest.param("lock deleted", [["deps.lock"]], marks=pytest.mark.slow),
        ("union", []),
        pytest.param("union from the first branch", [], marks=pytest.mark.slow),
        pytest.param("uncommitted union", [["notes"]], marks=pytest.mark.slow),
        ("own driver", [["notes"]]),
    ],
)
def test_the_radar_agrees_with_land(world, project, crew, case, conflicts):
    first, second = NOTES
    if case.startswith("lock"):
        first, second = needing("one"), needing("two")
    if case == "lock and notes":
        first, second = first | NOTES[0], second | NOTES[1]
    if case == "union":
        world.commit({".gitattributes": UNION})
    if case == "union from the first branch":
        first = first | {".gitattributes": UNION}
    if case == "uncommitted union":
        world.write({".gitattributes": UNION})
    if case == "own driver":
        world.commit({".gitattributes": "notes merge=mine\n"})
        world.git("config", "merge.mine.driver", LOCK)
    crew.add("one", first)
    two = crew.add("two", second)
    if case == "lock deleted":
        world.git("rm", "deps.lock", cwd=two.worktree)
        world.git("commit", "-m", "Go without", cwd=two.worktree)
        crew.finish(two)

    found, overlaps = radar(project)

    assert found == conflicts
    assert len(overlaps) == 1 - len(conflicts)
    assert lock_runs(world) == 0
    assert [rejection.reason for rejection in crew.land().rejected] == ["conflict"] * len(conflicts)


@pytest.mark.slow
def test_the_radar_shows_a_refused_lock_file_until_it_is_settled(world, project, crew):
    configure(crew, f'test -e "$DUMMY_RECORDS/online" && {{ {LOCK}; }}')
    one = crew.add("one", needing("one"))
    world.commit(needing("two"))
    rig = Rig(project)
    with closing(rig.watcher):
        rig.settle()
        assert not board.collisions(project).all()

        assert not crew.land().landed
        rig.until(lambda: board.collisions(project).all())
        assert radar(project)[0] == [["deps.lock"]]

        (world.records / "online").touch()
        verify(project, [one], lambda _: None)
        rig.until(lambda: not board.collisions(project).all())


@pytest.mark.slow
def test_the_radar_warns_before_land_of_what_testing_ahead_could_not_settle(world, project, crew):
    configure(crew, "true", gate="true", more="[land]\nahead = true")
    project.update_session(status="active")
    for name in ("one", "two"):
        crew.add(name, needing(name))
    assert radar(project)[0] == []

    worker.catch_up(project)
    assert radar(project)[0] == [["deps.lock"]]

    configure(crew)
    assert radar(project)[0] == []


@pytest.mark.slow
def test_the_radar_fetches_what_a_partial_clone_lacks(world):
    world.git("config", "uploadpack.allowFilter", "true")
    world.git("clone", "-q", "--filter=blob:none", f"file://{world.repo}", world.base / "partial")
    world.repo = world.base / "partial"
    [tree] = world.start("a")
    world.write({"README.md": "other\ntwo\nthree\n"}, tree)
    origin = world.base / "shop"
    world.commit({"README.md": "newer\ntwo\nthree\n"}, cwd=origin)
    world.git("switch", "-q", "--detach")
    world.git("fetch", "-q", "origin", "main:main")
    assert [found["files"] for found in world.json("radar", code=1)["conflicts"]] == [["README.md"]]


def test_init_offers_both_and_only_once(world):
    world.program("uv", "true")
    world.commit({"api/uv.lock": "", "a/b/uv.lock": "", "CHANGELOG.md": "", ".gitattributes": "*.png binary"})

    settings = world.json("init", "--yes")["settings"]

    assert settings["land.regenerate"] == {"api/uv.lock": "cd ./api && uv lock"}
    assert '[land.regenerate]\n"api/uv.lock" = ' in (world.repo / ".git-paw/config.toml").read_text()
    assert (world.repo / ".gitattributes").read_text() == "*.png binary\n/CHANGELOG.md merge=union\n"
    assert world.json("init", "--yes")["settings"] == {}


@pytest.mark.slow
def test_a_local_init_changes_no_attributes(world):
    world.commit({"CHANGELOG.md": ""})
    world.paw("init", "--yes", "--local")
    assert world.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_real_npm(world, project):
    def package(dependencies):
        return json.dumps({"name": "shop", "scripts": {"test": "true"}, **dependencies}, indent=2)

    def lock(cwd):
        world.run("npm", "install", "--package-lock-only", "--offline", "--no-audit", cwd=cwd)
        world.git("add", "-A", cwd=cwd)
        world.git("commit", "-m", "Lock", cwd=cwd)

    world.write({"package.json": package({"workspaces": ["parts/*"]}), ".gitignore": "node_modules\n"})
    lock(world.repo)
    crew = Crew(world, project)
    for name in ("one", "two"):
        agent = crew.add(name, {f"parts/{name}/package.json": json.dumps({"name": name, "version": "1.0.0"})})
        lock(agent.worktree)
        crew.finish(agent)
    assert radar(project)[0] == [["package-lock.json"]]
    world.paw("init", "--yes", "--local")
    project.reload()

    assert radar(project)[0] == []
    assert crew.land().landed == ["one", "two"]
    packages = json.loads(world.git("show", "main:package-lock.json"))["packages"]
    assert {"parts/one", "parts/two"} <= set(packages)


@pytest.mark.slow
@pytest.mark.parametrize("settled_before", [False, True])
def test_a_version_that_only_the_lock_file_raises_is_not_dropped(world, project, crew, settled_before):
    configure(crew, "{ ls needs; grep @ deps.lock; } >new; mv new deps.lock", gate="true")
    world.commit({"deps.lock": "base\nzlib@1\n"})
    one = crew.add("one", {"needs/one": "", "deps.lock": "base\none\nzlib@1\n"})
    world.commit({"needs/two": "", "deps.lock": "base\ntwo\nzlib@1\n"})
    if settled_before:
        assert verify(project, None)[0].passed
    world.commit({"deps.lock": "base\none\nzlib@2\n"}, cwd=one.path)
    crew.finish(one)

    assert not crew.land().landed
    assert "zlib@2" in crew.feedback()["agent-one"]


@pytest.mark.slow
def test_a_raised_version_does_not_give_way_to_the_targets(world, crew):
    configure(crew, "{ ls needs; echo; grep @ deps.lock; } >new; mv new deps.lock", gate="true")
    world.commit({"deps.lock": "base\n\nzlib@1\n"})
    crew.add("one", {"needs/one": "", "deps.lock": "base\none\n\nzlib@3\n"})
    world.commit({"deps.lock": "base\n\nzlib@2\n"})

    assert not crew.land().landed
    assert "zlib@3" in crew.feedback()["agent-one"]


@pytest.mark.slow
def test_a_dropped_package_that_the_target_now_needs_comes_back_under_a_new_digest(world, crew):
    lock = "{ cat needs/* | sort -u; echo; ls needs | cksum; } >deps.lock"
    configure(crew, lock, gate="true")

    def change(command, cwd):
        world.run("sh", "-c", f"{command}; {lock}; git add -A; git commit -m Lock", cwd=cwd)

    change("echo dates >needs/dates", world.repo)
    one = crew.add("one")
    change("rm needs/dates", one.path)
    crew.finish(one)
    change("printf 'arrow\\ndates\\n' >needs/arrow", world.repo)

    assert crew.land().landed == ["one"]
    assert world.git("show", "main:deps.lock").split()[:2] == ["arrow", "dates"]
