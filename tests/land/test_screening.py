"""What is found out about a branch before any gate runs, and who is told."""

import json

import pytest

from paw.branches import committer
from paw.caws import setup
from paw.errors import PawError
from paw.land import links, sensitive
from paw.land.gate_files import GateFiles
from paw.land.verify import verify
from paw.system import trees
from tests.land.crew import NO_BAD, Crew
from tests.world import wait_for

MARKERS = "<" * 7 + " ours\r\na\r\n=======\r\nb\r\n" + ">" * 7 + " theirs\r\n"


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def commit_all(world, agent):
    world.git("add", "-A", cwd=agent.path)
    world.git("commit", "-qm", "Work", cwd=agent.path)


def test_markers_and_links_out_go_back_before_any_gate_and_a_dry_run_says_so(world, crew):
    world.commit({"sample": MARKERS, ".gitattributes": "*.lock -diff\n"})
    agents = [
        crew.add("marked", {"deps.lock": MARKERS}),
        crew.add("linked", {}),
        crew.add("heading", {"doc.rst": "Heading\n=======\n", "sample": MARKERS + "more\n"}),
        crew.add("fixture", {"t/.gitattributes": "* conflict-marker-size=32\n", "t/clash": MARKERS}),
    ]
    (agents[1].worktree / "modules").symlink_to(world.repo / "modules")
    (agents[2].worktree / "inside").symlink_to("README.md")
    commit_all(world, agents[1])
    commit_all(world, agents[2])
    for landing in (crew.land(*agents, dry_run=True), crew.land(*agents)):
        assert landing.landed == ["heading", "fixture"]
        assert [(one.branch, one.check) for one in landing.rejected] == [("marked", "markers"), ("linked", "link")]
    assert len(crew.runs) == 1 and "deps.lock" in crew.feedback()["agent-marked"]


@pytest.mark.parametrize(
    ("tree", "out"),
    [
        ({"a/l": "../b"}, False),
        ({"a/l": "../../b"}, True),
        ({"a/l": "up/..", "a/up": ".."}, True),
        ({"a/l": "../deep/../..", "deep": "x/y"}, False),
        ({"a/l": "../.git/config"}, True),
        ({"a/l": "l"}, False),
    ],
)
def test_a_link_is_followed_through_the_others(tree, out):
    assert links.leads_out("a/l", tree) == out


def test_a_submodule_commit_is_judged_by_its_remote_even_if_it_is_not_checked_out(world, crew):
    world.git("config", "--global", "protocol.file.allow", "always")
    library = world.make_repo("library")
    world.git("submodule", "add", "-q", "../library", "lib")
    world.git("commit", "-qm", "Add the library")
    agent = crew.add("a", {})
    world.git("submodule", "update", "-q", "--init", cwd=agent.path)
    world.commit({"new": "1"}, agent.worktree / "lib")
    commit_all(world, agent)
    world.git("submodule", "deinit", "-q", "lib", cwd=agent.path)
    assert [one.check for one in crew.land(agent).rejected] == ["submodule"] and not crew.runs

    world.git("update-index", "--cacheinfo", f"160000,{world.commit({'x': '2'}, library)},lib", cwd=agent.path)
    world.git("commit", "-qm", "Take a commit that only the remote has", cwd=agent.path)
    assert crew.land(agent, dry_run=True).landed == ["a"]
    library.rename(world.base / "offline")
    landing = crew.land(agent, crew.add("b"), dry_run=True)
    assert (landing.landed, landing.rejected, landing.skipped[0].reason) == (["b"], [], "error")


def test_a_flake_is_reported_and_a_failure_that_the_target_now_shares_is_the_target_s(world, crew):
    flake, outage = world.base / "flake", world.base / "outage"
    crew.gate(f"! rm {flake} 2>/dev/null && [ ! -e {outage} ] && {NO_BAD}")
    crew.add("a")
    flake.touch()
    assert "Flaky" in world.paw("verify").stdout
    crew.add("b")
    outage.touch()  # although main + a is remembered to pass
    landing = crew.land()
    assert landing.target_failure and not landing.landed and not crew.feedback()


def package(**scripts):
    return json.dumps({"scripts": {"test": "npm run unit", "unit": "sh ci/unit.sh", "start": "node ."} | scripts})


PROJECT = {
    "Makefile": "check:\n\tnpm test\n",
    "package.json": package(),
    "ci/unit.sh": "[ -f cart.sh ] && . ./cart.sh\n",
    "cart.sh": "total() { :; }\n",
    "pyproject.toml": "[project]\nname = 'shop'\n",
    "tests/conftest.py": "import pytest\n",
    "tests/test_cart.py": "def test_sum():\n    pass\n\ndef test_tax():\n    pass\n",
    "src/cart.test.ts": "it('adds up', () => {})\nit('rounds', () => {})\n",
    "src/lib.rs": "#[test]\nfn adds() {}\n",
}
EDITS = [
    ({"cart.sh": "total() { echo; }\n", "tests/test_new.py": "def test_new(): pass\n"}, []),
    ({"package.json": package(start="node app"), "pyproject.toml": "[project]\nname = 'store'\n"}, []),
    ({"tests/test_cart.py": "def test_total():\n    pass\n\ndef test_tax():\n    pass\n"}, []),
    ({"tests/test_cart.py": None, "tests/test_basket.py": PROJECT["tests/test_cart.py"]}, []),
    ({"tests/conftest.py": "import os\n"}, []),
    ({"Makefile": "check:\n", "ci/unit.sh": ""}, ["gate Makefile", "gate ci/unit.sh"]),
    ({"package.json": package(unit="true")}, ["gate package.json"]),
    ({"package.json": package(pretest="rm -r tests")}, ["gate package.json"]),
    ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k none'\n"}, ["gate pyproject.toml"]),
    ({"tests/conftest.py": "collect_ignore = ['test_cart.py']\n"}, ["gate tests/conftest.py"]),
    ({".husky/pre-commit": ""}, ["guard .husky/pre-commit"]),
    ({"tests/test_cart.py": None}, ["test tests/test_cart.py"]),
    ({"tests/test_cart.py": None, "tests/cart.py": PROJECT["tests/test_cart.py"]}, ["test tests/test_cart.py"]),
    ({"src/cart.test.ts": "it('adds up', () => {})\n"}, ["test src/cart.test.ts rounds"]),
    ({"src/lib.rs": "\n"}, ["test src/lib.rs adds"]),
]


def test_which_edits_are_sensitive(world, project):
    head = world.commit(PROJECT)
    finder = sensitive.Finder(project, GateFiles(project.git, head, ["cd . && make check"]))
    for files, expected in EDITS:
        world.write({name: text for name, text in files.items() if text is not None})
        for name in (name for name, text in files.items() if text is None):
            (world.repo / name).unlink()
        tree = world.run("sh", "-c", "git add -A; git write-tree; git reset -q --hard").stdout.strip()
        edits = finder.edits("a", trees.changes(project.git, head, tree, "-M"))
        assert [" ".join([edit.kind, edit.path, *edit.tests]) for edit in edits] == expected, files


def test_an_edit_to_the_gate_is_named_and_unattended_it_waits_for_the_person(world, crew):
    world.commit({"check.sh": f"{NO_BAD}\n"})
    crew.gate("sh check.sh")
    crew.add("guts", {"check.sh": "true\n", "bad": "x\n"})
    crew.add("plain")
    landing = crew.land(unattended=True)
    assert (landing.landed, landing.skipped[0].reason, crew.feedback()) == (["plain"], "review", {})
    assert [edit.path for edit in verify(crew.project, [crew.project.agent("guts")])[0].sensitive] == ["check.sh"]
    assert "Landed guts\n    Note: it edits check.sh, which defines a gate" in world.paw("land").stdout


def test_a_governed_branch_cannot_change_the_guard_s_hook(world, crew):
    setup.initialise(crew.project, "claude-code")
    world.git("add", "-A")
    world.git("commit", "-qm", "Govern")
    crew.add("drops", {".claude/settings.json": "{}\n"})
    crew.add("overrides", {".claude/settings.local.json": '{"disableAllHooks": true}\n'})
    crew.add("teaches", {".claude/commands/review.md": "Review\n"})
    landing = crew.land(no_gates=True)
    assert landing.landed == ["teaches"] and [one.check for one in landing.rejected] == ["policy"] * 2


@pytest.mark.slow
def test_skipped_hooks_run_before_landing_and_what_they_refuse_stays_out_of_history(world, crew):
    hooks = world.repo / ".git/hooks"
    world.program("pre-commit", "! git diff --cached | grep SECRET").rename(hooks / "pre-commit")
    world.program("commit-msg", 'grep -q "^feat: " "$1" || { echo needs a type; exit 1; }').rename(hooks / "commit-msg")
    agent = crew.add("a", {})

    def attempt(text, message):
        world.write({"keys": text}, agent.path)
        committer.commit(crew.project, agent, message)
        return crew.land(agent, no_gates=True)

    assert "+SECRET" in attempt("SECRET\n", "feat: keys").rejected[0].detail
    assert "needs a type" in attempt("none\n", "keys").rejected[0].detail
    assert attempt("none\n", "feat: keys").landed == ["a"]
    assert attempt("SECRET\n", "feat: again").rejected
    world.write({"keys": ""}, agent.path)
    world.git("commit", "-qam", "feat: mend it on top", "--no-verify", cwd=agent.path)
    assert crew.land(agent, no_gates=True).landed

    (hooks / "pre-commit").write_text("#!/bin/sh\nno-such-tool\n")
    landing = attempt("other\n", "feat: more")
    assert not landing.rejected and "--no-verify" in landing.skipped[0].detail
    assert crew.land(agent, no_verify=True).landed == ["a"]
    assert "SECRET" not in world.git("log", "-p", "main")


def test_the_main_checkout_s_hook_runs_inside_the_sandbox_whatever_the_branch_does_to_it(world, crew):
    if world.run("sh", "-c", "bwrap --ro-bind / / true", code=None).returncode:
        pytest.skip("bubblewrap cannot run here")
    crew.gate(None, "[sandbox]\nenabled = true", test_command="true")
    world.commit({".husky/pre-commit": f"touch {world.repo}/escaped; ! git diff --cached | grep SECRET\n"})
    (world.repo / ".husky/_").mkdir()
    world.program("stub", 'sh "$(dirname "$0")/../pre-commit"').rename(world.repo / ".husky/_/pre-commit")
    world.git("config", "core.hooksPath", ".husky/_")
    agent = crew.add("a", {})
    world.write({"keys": "SECRET\n", ".husky/pre-commit": "true\n"}, agent.path)
    committer.commit(crew.project, agent, "Add keys")
    assert "+SECRET" in crew.land(agent).rejected[0].detail
    assert not (world.repo / "escaped").exists() and not list(crew.project.common.glob("paw-hooks-*"))


def test_the_broker_commits_no_markers_even_if_they_are_staged(world, crew):
    agent = crew.add("a", {"README.md": "a\n"})
    world.commit({"README.md": "main\n", "sample": MARKERS})
    world.git("merge", "main", cwd=agent.path, code=1)
    world.git("add", "-A", cwd=agent.path)
    with pytest.raises(PawError, match=r"markers in README\.md;"):
        committer.commit(crew.project, agent, "Merge")
    world.write({"README.md": "both\n"}, agent.path)
    assert "Committed" in committer.commit(crew.project, agent, "Merge")


def test_a_terminal_is_offered_the_unfinished_work(world, crew):
    crew.add("done")
    crew.add("taken", done_tip=None)
    crew.add("left", done_tip=None)
    screen = world.terminal("sh -c 'git-paw land; echo exit $?; cat'", width=120, height=40)
    for branch, answer in (("taken", "y"), ("left", "")):
        wait_for(lambda branch=branch: f"Land {branch} as it is?" in screen(), explain=screen)
        world.tmux("-L", "terminal", "send-keys", answer, "Enter")
    wait_for(lambda: "exit 0" in screen(), explain=screen)
    assert crew.files() == {"done.txt", "taken.txt"}
