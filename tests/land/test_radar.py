import os
import random
import shutil

import pytest

from paw.mail import board
from paw.radar import compare
from paw.radar.trial_merge import Store
from tests.land.radar_kit import enlist, text


@pytest.fixture
def pair(world, project):
    world.commit({"app.py": text(), "lib/util.py": text(l1="util"), "web/yarn.lock": text(l1="lock")})
    return enlist(world, project, "feat/a", "feat/b")


def verdict(project):
    report = compare.scan(project)
    assert not report.unread
    return {found.branches: list(found.files) for found in report.conflicts}


def objects(project):
    return sorted(path.name for path in (project.common / "objects").rglob("*"))


def test_work_that_merges_cleanly_raises_no_alarm(world, project, pair):
    a, b = pair
    world.write({"app.py": text(l2="a"), "new/one.py": "1"}, a)
    world.write({"app.py": text(l38="b"), "new/two.py": "2", "lib/util.py": text(l1="util", l20="b")}, b)
    (a / "lib/util.py").rename(a / "helpers.py")
    document = world.json("radar")
    assert document["conflicts"] == []
    assert document["overlaps"] == [{"branches": ["feat/a", "feat/b"], "files": ["app.py", "lib/util.py"]}]


def test_a_commit_against_an_edit_of_the_same_line_is_found_with_each_sides_lines(world, project, pair):
    a, b = pair
    world.commit({"app.py": "top\n" * 5 + text(l20="a", l30="same")}, a)
    world.write({"app.py": text(l20="b", l21="b", l30="same")}, b)
    before = objects(project)
    (found,) = compare.scan(project).conflicts
    assert [found.places[0].describe(side) for side in (0, 1)] == ["app.py (line 25)", "app.py (lines 20-21)"]
    assert "feat/a and feat/b\n    app.py (line 25)" in world.paw("radar", code=1).stdout
    assert objects(project) == before
    assert board.rivals(project) == {"feat/a": ["feat/b"], "feat/b": ["feat/a"]}
    project.agents.delete("feat-b")
    assert verdict(project) == {} == board.rivals(project)


def test_a_conflict_with_the_base_is_not_blamed_on_those_who_hold_the_base(world, project, pair):
    a, b = pair
    world.write({"app.py": text(l5="a")}, a)
    world.commit({"app.py": text(l5="main")})
    world.git("merge", "main", cwd=b)
    world.write({"other.py": ""}, b)
    assert verdict(project) == {("feat/a", "main"): ["app.py"], ("feat/a", "feat/b"): ["app.py"]}
    assert board.rivals(project) == {"feat/a": ["main"], "main": ["feat/a"]}
    world.git("commit", "-qam", "Edit", cwd=a)
    world.git("merge", "main", cwd=a, code=1)
    world.write({"app.py": text(l5="both")}, a)
    assert verdict(project) == {}


@pytest.mark.parametrize("pattern", ["*.lock", "web/", "/web/*.lock"])
def test_ignored_paths_are_muted(world, project, pair, pattern):
    world.configure(f'[radar]\nignore = ["{pattern}"]')
    for path in pair:
        world.write({"web/yarn.lock": text(l1=path.name), "app.py": text(l1=path.name)}, path)
    assert verdict(project) == {("feat/a", "feat/b"): ["app.py"]}


def test_a_missing_worktree_counts_by_its_commits_and_a_broken_one_is_named(world, project, pair):
    a, b = pair
    for path in pair:
        world.commit({"app.py": text(l1=path.name)}, path)
    shutil.rmtree(a)
    (project.common / "worktrees" / b.name / "index").write_text("rubbish")
    report = compare.scan(project)
    assert [found.files for found in report.conflicts] == [["app.py"]]
    assert list(report.unread) == ["feat/b"]


def test_looking_never_writes_the_index(world, project, pair):
    index = project.common / "worktrees" / pair[0].name / "index"
    os.utime(pair[0] / "app.py", (1e9, 1e9))  # git would refresh this entry at its first chance
    before = index.stat()
    compare.scan(project)
    world.paw("diff", "feat/a")
    assert (index.stat().st_ino, index.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_diff_shows_all_work_since_the_base_as_text(world, project, pair):
    a = pair[0]
    world.commit({"app.py": text(l1="committed")}, a)
    world.write({"né\x1b[2Jw.txt": "\x1b]0;title\x07fresh\x9b2J\n"}, a)
    (a / "latin").write_bytes(b"caf\xe9\n")
    (a / "lib/util.py").rename(a / "moved.py")
    world.commit({"later.py": "main\n"})
    shown = world.paw("diff", cwd=a).stdout
    assert "+committed" in shown and "fresh" in shown and "later.py" not in shown
    assert not set(shown) & set("\x1b\x07\x9b")
    assert "4 files changed" in world.paw("diff", "feat/a", "--stat").stdout
    files = world.json("diff", "feat/a")["files"]
    assert {"path": "moved.py", "added": 0, "removed": 0, "renamed_from": "lib/util.py"} in files
    assert world.git("status", "--porcelain", cwd=a).count("??") == 3


def mutate(rng, root):
    files = sorted(path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    path, fresh = rng.choice(files), root / rng.choice(["new", "d/new", "e/new", "new/inner", "odd \n名"])
    free = not any(parent.is_file() for parent in fresh.parents) and not fresh.is_dir()
    match rng.choice(["edit"] * 4 + ["add", "delete", "rename", "mode", "binary", "folder"]):
        case "edit":
            lines = path.read_bytes().split(b"\n")
            lines[rng.randrange(min(len(lines), 6))] = rng.choice([b"x", b"y"])
            path.write_bytes(b"\n".join(lines))
        case "add" if free:
            fresh.parent.mkdir(exist_ok=True)
            fresh.write_text(rng.choice("xy"))
        case "delete" if len(files) > 1:
            path.unlink()
        case "rename" if free:
            fresh.parent.mkdir(exist_ok=True)
            path.rename(fresh)
        case "mode":
            path.chmod(0o755)
        case "binary":
            path.write_bytes(b"\0" + rng.randbytes(8))
        case "folder" if (root / "d").is_dir():
            (root / "d").rename(root / f"moved{rng.randrange(1000)}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("RADAR_SEEDS", 6))))
def test_the_verdict_is_that_of_a_real_merge(world, project, seed):
    rng = random.Random(seed)
    world.commit({name: text().replace("line", name) for name in ("a", "b", "d/c", "d/e")})
    places = dict(zip("wxyz", enlist(world, project, *"wxyz"), strict=True)) | {"main": world.repo}

    def commit(path):
        world.run("sh", "-c", "git add -A && git commit -q --allow-empty -m Work", cwd=path)

    for name, path in places.items():
        if name != "main":
            world.write({f"own-{name}": name * 50}, path)
        for _ in range(rng.randint(name != "main", 2 if name != "main" else 1)):
            mutate(rng, path)
            if name == "main" or rng.random() < 0.4:
                commit(path)
    found = {pair: set(files) for pair, files in verdict(project).items()}

    real = {}
    for at, (one, path) in enumerate(list(places.items())[::-1]):
        commit(path)
        for other in list(places)[::-1][:at]:
            after = "c=$?; git ls-files -uz; git reset -q --hard; exit $c"
            script = f"git merge -q --no-commit --no-ff {other} >&2; {after}"
            merge = world.run("sh", "-c", script, cwd=path, code=None)
            if merge.returncode:
                assert "CONFLICT" in merge.stderr
                real[one, other] = {entry.split("\t")[1].split("~")[0] for entry in merge.stdout.split("\0")[:-1]}
    assert found.keys() == real.keys()
    assert all(found[pair] == files for pair, files in real.items() if files)


def test_a_branch_that_goes_on_after_a_squash_does_not_conflict_with_its_base(world):
    world.configure('[supervisor]\ntest_command = "true"', broker=False)
    [tree] = world.start("a")
    world.commit({"README.md": "first\n"}, tree)
    world.commit({"other": "x\n"})  # or a squash within the same second would be the agent's very commit
    world.paw("land", "a", "--squash")
    world.commit({"README.md": "second\n"}, tree)
    assert world.json("radar")["conflicts"] == []
    assert "now holds all" in world.run(".git-paw/scripts/broker.sh", "sync", cwd=tree).stdout


def test_looking_adds_nothing_to_the_lfs_store(world, project):
    world.git("lfs", "install", "--skip-repo")
    world.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    for tree in enlist(world, project, "feat/a", "feat/b"):
        world.write({"model.bin": tree.name}, tree)
    assert verdict(project) == {("feat/a", "feat/b"): ["model.bin"]}
    assert not list(project.common.glob("lfs/objects/*"))


def test_work_in_different_places_is_not_merged_in_pairs(world, project, pair, monkeypatch):
    a, b = pair
    world.commit({"app.py": text(l2="a"), "new/one.py": "1"}, a)
    world.write({"lib/util.py": text(l1="b"), "new/two.py": "2"}, b)
    merged = []
    merges = Store.merges
    monkeypatch.setattr(Store, "merges", lambda store, pairs: merged.extend(pairs) or merges(store, pairs))
    assert verdict(project) == {}
    assert [base for _, base in merged] == [project.git.tip("main")] * 2


@pytest.mark.parametrize("case", ["a file where a folder is", "a moved folder", "a change taken back"])
def test_work_on_different_files_can_still_conflict(world, project, pair, case):
    a, b = pair
    if case == "a file where a folder is":
        world.write({"new": "a"}, a)
        world.write({"new/deep/file": "b"}, b)
    elif case == "a moved folder":
        (a / "lib").rename(a / "library")
        world.write({"lib/more.py": "b"}, b)
    else:
        world.commit({"app.py": text(l5="shared")}, a)
        world.git("merge", "feat/a", cwd=b)
        world.write({"app.py": text(), "other.py": ""}, a)
        world.write({"app.py": text(l5="b")}, b)
    assert list(verdict(project)) == [("feat/a", "feat/b")]


def test_nor_is_a_conflict_with_another_agents_base_blamed_on_that_agent(world, project, pair):
    a, b = pair
    world.git("branch", "older")
    project.agents.update("feat-a", base="older")
    world.write({"app.py": text(l5="a")}, a)
    world.commit({"app.py": text(l5="main")})
    world.git("merge", "main", cwd=b)
    world.write({"other.py": ""}, b)
    assert verdict(project) == {("feat/a", "feat/b"): ["app.py"]}
    assert board.rivals(project) == {}
    world.write({"app.py": text(l5="b")}, b)
    verdict(project)
    assert board.rivals(project) == {"feat/a": ["feat/b"], "feat/b": ["feat/a"]}


def test_a_break_is_shown_by_its_cause_and_not_by_the_runners_count(world, project, pair):
    output = "E   ImportError: no name 'total'\nERROR tests/test_use.py\n=== 1 error in 0.41s ==="
    broken = board.Break(["feat/a", "feat/b"], ["feat-a", "feat-b"], "test", output, "log")
    board.breaks(project).put("together", broken)
    assert "ImportError: no name 'total'" in world.paw("radar", code=1).stdout
