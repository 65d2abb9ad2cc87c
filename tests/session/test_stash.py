"""Each agent has a stash of its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def panes(world):
    """Two agents, each as a function that runs a shell command the way its CLI would."""
    world.configure("", broker=False)

    def pane(tree):
        env = world.launches(tree)[0]["env"]
        return lambda script, code=0: world.run("sh", "-ec", script, cwd=tree, env=env, code=code).stdout.strip()

    return [pane(tree) for tree in world.start("a", "b")]


def test_nobody_pops_another_ones_edits(world, panes):
    a, b = panes
    world.write({"README.md": "the person's"})
    world.git("stash")
    a("echo a1 > README.md; git stash; echo a2 > README.md; git stash push -m 'stash@{9} it'")
    b("git stash; git stash pop", code=1)
    b("echo b > README.md; echo new > 'new file'; git -C . stash -u")
    assert len(world.git("stash", "list").splitlines()) == 1
    world.git("-c", "gc.reflogExpire=1.second.ago", "-c", "gc.reflogExpireUnreachable=0.days", "gc", "--prune=now")
    assert a("git stash list").splitlines()[0] == "stash@{0}: On a: stash@{9} it"
    assert a("git show 'stash@{1}:README.md'") == "a1"
    assert a("git stash pop -q 1; cat README.md") == "a1"
    assert a("git checkout -q .; git stash pop -q; git stash list; cat README.md") == "a2"
    assert b("git stash pop -q; git stash clear; cat README.md 'new file'") == "b\nnew"
    world.git("stash", "pop")
    assert (world.repo / "README.md").read_text() == "the person's"


def test_agents_that_stash_at_once_each_get_their_own_back(world, panes):
    def churn(pane, name):
        return pane(
            f"for n in 1 2 3 4; do echo {name}$n > README.md; git stash -q; git stash pop -q; cat README.md; done"
        )

    with ThreadPoolExecutor() as pool:
        said = list(pool.map(churn, panes, "ab"))
    assert [text.split() for text in said] == [["a1", "a2", "a3", "a4"], ["b1", "b2", "b3", "b4"]]
    assert world.git("stash", "list") == ""


def test_backups_like_lint_stageds_and_autostash_still_work(world, panes):
    a, _ = panes
    a("echo edit > README.md; git -c submodule.recurse=false stash store -q -m 'a backup' $(git stash create)")
    assert a("git stash list") == "stash@{0}: a backup"
    assert a("git reset -q --hard; git stash apply -q --index 0; git stash drop -q 0; cat README.md") == "edit"
    world.commit({"other": "1"})
    assert a("git rebase -q --autostash main; cat README.md other").endswith("edit\n1")
    world.commit({"README.md": "in the way\n"})
    a("git rebase -q --autostash main; git reset -q --hard")
    assert "+edit" in a("git stash show -p")
    assert world.git("stash", "list") == ""


def test_other_repositories_keep_the_usual_stash(world, panes):
    other = world.make_repo("other")
    panes[0](f"cd {other}; echo edit > README.md; git stash")
    assert "WIP on main" in world.git("stash", "list", cwd=other)


def test_aliases_login_shells_and_the_bare_word_reach_the_agents_own_stash(world, panes):
    a, _ = panes
    world.git("config", "alias.sp", "stash pop -q")
    (world.home / ".bash_profile").write_text(f"PATH={world.env['PATH']}\n")
    world.write({"README.md": "the person's"})
    world.git("stash")
    a("git sp", code=1)
    a("bash -lc 'git stash pop'", code=1)
    a("echo mine > README.md; bash -lc 'git stash'")
    assert a("git restore -s stash README.md; cat README.md; git checkout -q .; git sp; cat README.md") == "mine\nmine"
    assert len(world.git("stash", "list").splitlines()) == 1


def test_the_name_of_a_stash_entry_stays_text_where_it_is_text(panes):
    a, _ = panes
    a("echo refs/stash > README.md; git commit -qam 'stash@{0} is odd'")
    assert a("git log -1 --format=%s; git grep -h refs/stash") == "stash@{0} is odd\nrefs/stash"


def test_an_entry_that_the_person_adds_while_an_agent_is_stashing_stays_theirs(world, panes):
    world.write({"README.md": "the person's"})
    entry = world.git("stash", "create")
    # The hook stands for the person. It runs once, when the agent's `git stash` refreshes its index.
    person = f'rm -- "$0"; env -i PATH={world.env["PATH"]} git -C {world.repo} stash store {entry}'
    hook = world.program("post-index-change", person)
    panes[0](f"touch -t 200101010000 README.md; git -c core.hooksPath={hook.parent} stash")
    assert world.git("rev-parse", "refs/stash") == entry
