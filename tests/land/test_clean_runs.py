"""A gate run sees what a fresh clone would, whatever ran before it and wherever the person's shell points."""

import os
import random
import sys
import time

import pytest

from paw.errors import PawError
from paw.gates import gates
from paw.worktree import gate_place
from tests.land.crew import Crew
from tests.world import alive


class Shop:
    """Runs the gates on commits that are made straight from file contents."""

    def __init__(self, world, project):
        self.world = world
        self.project = project
        self.crew = Crew(world, project)
        self.gate = self.crew.gate
        self.said = []
        self.count = 0

    def commit(self, files=None):
        """Return a commit on top of main. A file given as None is deleted."""
        self.count += 1
        tree = self.world.base / f"tree{self.count}"
        self.world.git("worktree", "add", "-q", "--detach", tree, "main")
        for name, text in {"count": str(self.count), **(files or {})}.items():
            if text is None:
                (tree / name).unlink()
            else:
                self.world.write({name: text}, tree)
        self.world.run("sh", "-c", "git add -A && git commit -qm Work", cwd=tree)
        return self.world.git("rev-parse", "HEAD", cwd=tree)

    def runner(self):
        return gates.Runner(self.project, gates.configured(self.project), self.said.append)

    def check(self, commit, **options):
        self.said.clear()
        return self.runner().check("it", commit, **options)

    def passes(self, files=None):
        return self.check(self.commit(files)) is None

    def lines(self, name):
        return (self.world.records / name).read_text().split()

    @property
    def scratch(self):
        return gate_place.current(self.project) / "gates"


@pytest.fixture
def shop(world, project):
    return Shop(world, project)


def hook(command):
    return f"[worktree.hooks]\non_create = '''{command}'''"


def test_all_that_a_gate_started_has_ended(world, shop):
    world.program("linger", f"echo $$ >>{world.records}/pids; exec sleep 100")
    starts = ["linger &", "(trap '' HUP; linger &);"]
    if sys.platform == "linux":
        starts.append(f"(setsid env -i {world.bin}/linger &);")
    wait = f'until [ "$(cat {world.records}/pids | wc -l)" -ge {len(starts)} ]; do sleep 0.01; done'
    shop.gate(" ".join([*starts, wait]))
    assert shop.passes()
    assert [alive(int(pid)) for pid in shop.lines("pids")] == [False] * len(starts)


def test_a_server_that_the_hook_starts_serves_one_run(world, shop):
    shop.gate('kill -0 "$SERVER"', hook('sleep 100 & echo $! >>"$DUMMY_RECORDS/pids"; echo SERVER=$!'))
    assert shop.passes() and shop.passes()
    assert [alive(int(pid)) for pid in shop.lines("pids")] == [False, False]


def test_only_dependencies_safe_caches_and_listed_files_stay(world, shop):
    world.commit({".gitignore": "*\n!.gitignore\n!count\n!package.json\n"})
    staying = ["node_modules/a/index.js", ".mypy_cache/x", "out/cache/x", "a.o"]
    going = ["build/x", "out/x", "target/classes/x", "gone/node_modules/x", "x.db", "frozen/x"]
    make = "".join(f"mkdir -p ./{os.path.dirname(name)}; touch {name}; " for name in staying + going)
    note = f'ls -d {" ".join(staying + going)} >"$DUMMY_RECORDS/seen" 2>/dev/null; '
    shop.gate("true", '[land]\nkeep = ["out/cache/", "*.o"]', setup_command=note + make + "chmod 555 frozen")
    assert shop.passes() and shop.passes()
    assert set(shop.lines("seen")) == set(staying)
    assert shop.passes({"package.json": "{}"})
    assert set(shop.lines("seen")) == set(staying[1:])


def test_the_set_up_s_files_are_put_back_and_it_runs_again_only_for_new_manifests(world, shop):
    world.write({".env": "A=1\n", "data/seed": "1\n"})
    install = 'echo ran >>"$DUMMY_RECORDS/hook"; mkdir node_modules; cp package.json node_modules'
    world.git("config", "core.excludesFile", world.base / "ignore")
    world.write({"ignore": ".env\ndata\n"}, world.base)
    world.commit({"package.json": "1"})
    shop.gate(
        '[ "$(cat .env data/*)" = "A=1\n1" ] && cmp package.json node_modules/package.json'
        " && echo B=2 >>.env && mv data/seed data/moved",
        '[worktree.env]\ncopy = [".env", "data"]\n' + hook(install),
    )
    assert shop.passes() and shop.passes()
    assert len(shop.lines("hook")) == 1
    assert shop.passes({"package.json": "2"})
    assert len(shop.lines("hook")) == 2


def test_what_the_hook_generates_is_made_from_the_commit(world, shop):
    world.commit({"src/schema": "good"})
    shop.gate("grep good generated/schema", hook("mkdir generated && cp src/* generated"))
    assert shop.passes()
    assert not shop.passes({"src/schema": "broken"})
    failure = shop.check(shop.commit({"src/schema": None}))
    assert failure.gate.name == "setup" and "on_create failed" in failure.text
    assert shop.passes()


@pytest.mark.parametrize("maker", ["hook", "setup"])
def test_dependencies_that_hold_a_copy_of_the_project_serve_one_commit(world, shop, maker):
    world.commit({"package.json": '{"dependencies": {"sums": "file:sums"}}', "sums/index": "good"})
    install = "[ -e node_modules ] || { mkdir node_modules; cp -R sums node_modules; }"
    if maker == "hook":
        shop.gate("grep good node_modules/sums/index", hook(install))
    else:
        shop.gate("grep good node_modules/sums/index", setup_command=install)
    assert shop.passes()
    assert not shop.passes({"sums/index": "broken"})


@pytest.mark.parametrize("seed", range(2))
def test_every_result_is_that_of_a_fresh_clone(world, shop, seed):
    script = "mkdir -p build && cp src/* build && echo x >>.env && [ $(wc -l <.env) = 2 ] && cat build/$(cat needs)"
    world.commit({"src/a": "", "src/b": "", "needs": "a", ".gitignore": "build\n.env\n"})
    world.write({".env": "A=1\n"})
    shop.gate(script, '[worktree.env]\ncopy = [".env"]')
    chance = random.Random(seed)
    for number in range(5):
        change = chance.choice([{"src/a": None}, {"src/b": None}, {"src/c": ""}])
        commit = shop.commit({**change, "needs": chance.choice("abc")})
        clone = world.base / f"clone{number}"
        world.run("sh", "-c", f"git clone -qs . {clone} && cp .env {clone} && git -C {clone} checkout -q {commit}")
        expected = world.run("sh", "-c", script, cwd=clone, code=None).returncode == 0
        assert (shop.check(commit) is None) == expected


def test_submodules_are_at_their_recorded_commits_and_the_config_is_untouched(world, shop):
    inner = world.make_repo("inner")
    library = world.make_repo("library")
    local = ("-c", "protocol.file.allow=always", "submodule")
    world.git(*local, "add", inner, "inner", cwd=library)
    world.git("commit", "-qm", "Nest", cwd=library)
    world.git(*local, "add", "../library", "lib")
    world.git(*local, "update", "--init", "--recursive")
    world.git("commit", "-qm", "Add the library")
    world.git("config", "--unset", "submodule.lib.active")
    config = (world.repo / ".git/config").read_text()
    shop.gate("[ -e lib/inner/README.md ] && [ ! -e lib/broken ] && mkdir lib/inner/litter")

    def bumped(commit):
        world.git("update-index", "--cacheinfo", f"160000,{commit},lib")
        return world.git("commit-tree", "-p", "main", "-m", "Bump", world.git("write-tree"))

    assert shop.check("main") is None
    world.commit({"broken": ""}, cwd=library)
    assert shop.check(bumped(world.git("rev-parse", "HEAD", cwd=library))).gate.name == "test"
    assert "lib could not be checked out" in shop.check(bumped("1" * 40)).text
    assert shop.check("main", fresh=True) is None
    assert (world.repo / ".git/config").read_text() == config


@pytest.mark.parametrize("maker", ["hook", "setup"])
def test_linked_dependencies_lead_to_the_commit_s_own_packages(world, shop, maker):
    world.commit({"packages/sums/index": "good", ".gitignore": "node_modules\n"})
    world.write({"node_modules/library/index": "good"})
    (world.repo / "node_modules/sums").symlink_to("../packages/sums")
    link = f"ln -s {world.repo}/node_modules node_modules"
    test = "grep good node_modules/sums/index && grep good node_modules/library/index && touch node_modules/written"
    if maker == "hook":
        shop.gate(test, hook(link))
    else:
        shop.gate(test, setup_command=link)
    good = shop.commit()
    assert shop.check(good) is None
    assert not shop.passes({"packages/sums/index": "broken"})
    assert not shop.passes({"packages/sums/index": None})
    assert not (world.repo / "node_modules/written").exists()
    world.write({"node_modules/another/index": ""})
    assert shop.check(good) is None and "the copied files" in shop.said[0]


def test_a_link_that_cannot_be_redirected_is_named(world, shop):
    world.write({"data/x": ""})
    shop.gate("true", hook(f"ln -s {world.repo}/data data"))
    with pytest.raises(PawError, match=r"links data to .*\[worktree.env\] copy"):
        shop.passes()
    shop.gate(f"ln -s {world.repo}/data late")
    assert "linked late to" in shop.check("main").text
    shop.gate("true")
    assert shop.passes()


def test_variables_lead_here_and_output_is_not_shared(world, shop, monkeypatch):
    (world.base / "alias").symlink_to(world.repo)
    monkeypatch.setenv("FLAGS", f"-I{world.repo}/include --config={world.base}/alias/x {world.repo}-other")
    monkeypatch.setenv("URL", f"sqlite:///{world.repo}/db")
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(world.base / "shared"))
    world.write({".cargo/config.toml": f'[build]\ntarget-dir = "{world.base}/shared"\n'}, world.home)
    world.write({".env": f"SOURCE={world.repo}/src\n"})
    show = '. ./.env; echo $FLAGS $URL $UV_PROJECT_ENVIRONMENT $CARGO_TARGET_DIR $SOURCE >"$DUMMY_RECORDS/seen"'
    shop.gate(show, '[worktree.env]\ncopy = [".env"]')
    assert shop.passes()
    seen = [word.replace(str(shop.scratch), "HERE") for word in shop.lines("seen")]
    assert seen[:4] == ["-IHERE/include", "--config=HERE/x", f"{world.repo}-other", "sqlite:///HERE/db"]
    assert seen[4:] == ["HERE/.venv", "HERE/target", "HERE/src"]
    shop.gate("false")
    assert not shop.passes()
    assert "FLAGS, URL" in shop.said[-1]


def virtualenv(world, folder):
    world.commit({"src/shop.py": "price = 1\n", ".gitignore": ".venv\n"})
    world.run(sys.executable, "-m", "venv", "--without-pip", folder)
    [site] = folder.glob("lib/*/site-packages")
    world.write({"shop.pth": f"{world.repo}/src\n", "library.py": ""}, site)
    world.write({"bin/check": f"#!{folder}/bin/python\nimport library, shop\nassert shop.price < 5\n"}, folder)
    (folder / "bin/check").chmod(0o755)
    return site


@pytest.mark.slow
@pytest.mark.parametrize("how", ["active", "named", "linked", "copied"])
def test_an_editable_install_is_redirected_however_python_is_started(world, shop, monkeypatch, how):
    folder = world.repo / ".venv"
    virtualenv(world, folder)
    programs = {"active": "", "named": f"{folder}/bin/"}.get(how, ".venv/bin/")
    more = {"linked": hook(f"ln -s {folder} .venv"), "copied": '[worktree.env]\ncopy = [".venv"]'}.get(how, "")
    if how == "active":
        monkeypatch.setenv("PATH", f"{folder}/bin:{world.env['PATH']}")
    isolated = f"{programs}python -I -c 'import shop; assert shop.price == 2'"
    shop.gate(f"PYTHONPATH=tests {programs}check && {isolated}", more)
    assert shop.passes({"src/shop.py": "price = 2\n"})
    assert "in <module>\n    assert shop.price < 5" in shop.check(shop.commit({"src/shop.py": "price = 9\n"})).output


def test_an_editable_install_works_in_the_sandbox_which_hides_the_main_checkout(world, shop, monkeypatch):
    if world.run("sh", "-c", "bwrap --ro-bind / / true", code=None).returncode:
        pytest.skip("bubblewrap cannot run here")
    virtualenv(world, world.repo / ".venv")
    monkeypatch.setenv("PATH", f"{world.repo}/.venv/bin:{world.env['PATH']}")
    shop.gate(None, "[sandbox]\nenabled = true", test_command="check")
    assert shop.passes()
    assert not shop.passes({"src/shop.py": "price = 9\n"})


def test_an_editable_install_outside_any_virtualenv_is_redirected(world, shop):
    world.commit({"src/shop.py": "price = 1\n"})
    (world.bin / "python").symlink_to(os.path.realpath(sys.executable))
    site = world.run(world.bin / "python", "-c", "import site; print(site.getusersitepackages())").stdout.strip()
    world.write({f"{site}/shop.pth": f"{world.repo}/src\n"}, world.home)
    shop.gate("PYTHONPATH=tests python -c 'import shop; assert shop.price == 2'")
    assert shop.passes({"src/shop.py": "price = 2\n"})


def test_a_copy_installed_from_the_main_checkout_does_not_answer(world, shop, monkeypatch):
    site = virtualenv(world, world.base / "env")
    origin = f'{{"url": "file://{world.repo}", "dir_info": {{}}}}'
    record = {"shop-1.dist-info/direct_url.json": origin, "shop-1.dist-info/RECORD": "shop.py,,\n"}
    world.write({"shop.pth": "", "shop.py": "price = 1\n", **record}, site)
    monkeypatch.setenv("PATH", f"{world.base}/env/bin:{world.env['PATH']}")
    shop.gate("check")
    assert "was installed from another checkout" in shop.check("main").output


def test_the_worktree_moves_from_under_a_project_s_files_or_an_awkward_name(world, shop, monkeypatch):
    monkeypatch.setattr(gate_place, "_SHARED_FOLDER", world.base)
    shop.gate('pwd -P >>"$DUMMY_RECORDS/places"')
    assert shop.passes()
    monkeypatch.setattr(shop.project, "folder", world.home / "Application Support")
    assert shop.passes()
    (world.home / "node_modules").mkdir()
    assert shop.passes()
    _, plain, clear = shop.lines("places")
    assert plain.startswith(f"{world.home}/.cache/") and not os.path.exists(plain)
    assert not clear.startswith(str(world.home))
    gate_place.remove(shop.project)
    assert not os.path.exists(clear) and clear not in world.git("worktree", "list")
    (world.base / "Cargo.toml").touch()
    with pytest.raises(PawError, match="no clean place"):
        shop.passes()


def test_a_result_is_void_if_the_worktree_went_away(world, shop):
    shop.gate('! git worktree remove --force "$PWD" && rm -rf "$PWD"')
    with pytest.raises(PawError, match="was removed while a gate ran"):
        shop.passes()
    shop.gate("true")
    assert shop.passes()


def test_a_rerun_names_its_cause_and_no_value_is_stored(world, shop, monkeypatch):
    world.write({".env": "TOKEN=first-secret\n"})
    copy = '[worktree.env]\ncopy = [".env"]\n'
    world.program("suite", "true")
    shop.gate("suite", copy)

    def heading():
        assert shop.check("main") is None
        return shop.said[0]

    assert heading() == "Gates on it:"
    for name in ("TERM", "TMUX_PANE", "SSH_AUTH_SOCK", "SHLVL"):
        monkeypatch.setenv(name, "other")
    monkeypatch.setenv("PATH", f"{world.env['PATH']}:{world.bin}:/missing")
    assert heading().endswith("passed before")
    monkeypatch.setenv("API_KEY", "second-secret")
    assert heading().endswith("change of the environment (API_KEY)):")
    monkeypatch.delenv("API_KEY")
    assert shop.check("main", fresh=True) is None and shop.said[0] == "Gates on it:"
    monkeypatch.setenv("API_KEY", "second-secret")
    assert shop.check("main", fresh=True) is None
    world.write({".env": "TOKEN=third-secret\n"})
    assert heading().endswith("change of the copied files (.env)):")
    world.program("suite", "true; true")
    assert heading().endswith("change of the installed programs):")
    shop.gate("suite", copy + hook("true"))
    assert "the set-up" in heading()
    shop.gate("suite again", copy + hook("true"))
    assert heading().endswith("change of the commands):")
    assert "-secret" not in str(shop.project.db.query("SELECT value FROM records"))


def test_a_fresh_run_that_fails_forgets_the_pass(world, shop):
    shop.gate('[ ! -e "$DUMMY_RECORDS/fail" ]')
    assert shop.check("main") is None
    (world.records / "fail").touch()
    assert shop.check("main") is None
    assert shop.check("main", fresh=True) and shop.check("main")


def test_an_extra_command_sees_the_change_staged(world, shop):
    shop.gate("true", setup_command="touch ready")
    extra = gates.Gate("hook", "ls ready; git diff --cached --name-only; false")
    failure = shop.runner().run_extra("it", shop.commit({"new": ""}), extra, staged_on="main")
    assert failure.output.split() == ["ready", "count", "new"]


def test_a_machine_that_slept_is_not_a_time_out(world, shop, monkeypatch):
    woken = world.records / "woken"
    shop.gate(f"until [ -s {woken} ]; do sleep 0.01; done", gate_timeout_seconds=60)
    clock = time.monotonic

    def sleep_for_an_hour_then_finish():
        if woken.exists():
            woken.write_text("yes")
        else:
            woken.touch()
            monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)

    runner = shop.runner()
    runner.meanwhile = sleep_for_an_hour_then_finish
    assert runner.check("it", "main") is None


@pytest.mark.slow
@pytest.mark.parametrize("maker", ["hook", "setup", "gate"])
@pytest.mark.parametrize("edit", ["echo patched >node_modules/a/index", "touch node_modules/a/more"])
def test_what_a_gate_does_to_dependencies_reaches_no_later_run(world, shop, maker, edit):
    install = '[ -e node_modules ] || { echo ran >>"$DUMMY_RECORDS/installs"; cp -R library node_modules; }'
    caching = "mkdir -p node_modules/.cache; date >>node_modules/.cache/x; date >>node_modules/.package-lock.json"
    world.commit({"library/a/index": "", "check": f"diff -r library/a node_modules/a && {caching}"})
    if maker == "hook":
        shop.gate("sh -e check", hook(install))
    elif maker == "setup":
        shop.gate("sh -e check", setup_command=install)
    else:
        shop.gate(f"{install}; sh -e check")
    assert shop.passes() and shop.passes({"check": edit})
    assert len(shop.lines("installs")) == (2 if maker == "gate" else 1) and "node_modules" in shop.said[-1]
    assert shop.passes({"check": "diff -r library/a node_modules/a"})


def test_an_edit_by_the_gate_that_first_installs_reaches_no_later_run(world, shop):
    world.commit({"library/a/index": "", "check": "grep patched node_modules/a/index"})
    shop.gate("[ -e node_modules ] || cp -R library node_modules; sh -e check")
    assert shop.passes({"check": "echo patched >node_modules/a/index"})
    assert not shop.passes()


def test_what_a_gate_installs_into_a_shared_virtualenv_reaches_no_later_run(world, shop, monkeypatch):
    virtualenv(world, world.base / "env")
    monkeypatch.setenv("PATH", f"{world.base}/env/bin:{world.env['PATH']}")
    shop.gate("python check.py")
    install = "import sysconfig; open(sysconfig.get_path('purelib') + '/undeclared.py', 'w')"
    assert shop.passes({"check.py": install})
    assert not shop.passes({"check.py": "import undeclared"})


@pytest.mark.parametrize("copy", ["sums", ".pnpm/sums@file+packages+sums_peer@1.0.0/node_modules/sums"])
def test_copied_dependencies_hold_the_commit_s_code_and_not_the_main_checkout_s(world, shop, copy):
    manifest = '{"dependencies": {"sums": "file:packages/sums"}}'
    world.commit({"package.json": manifest, "packages/sums/a": "1", "packages/sums/b": "1"})
    world.commit({".gitignore": "node_modules\n"})
    world.write({f"node_modules/{copy}/a": "1", f"node_modules/{copy}/b": "1"})
    shop.gate(f"diff -r packages/sums node_modules/{copy}", '[worktree.env]\ncopy = ["node_modules"]')
    assert shop.passes({"packages/sums/a": "2", "packages/sums/b": None})
    assert shop.passes({"packages/sums/new/c": "3"})
    assert (world.repo / f"node_modules/{copy}/a").read_text() == "1"


def test_a_copied_virtualenv_loses_its_copy_of_the_main_checkout_s_code(world, shop):
    site = virtualenv(world, world.repo / ".venv")
    origin = f'{{"url": "file://{world.repo}", "dir_info": {{}}}}'
    record = {"shop-1.dist-info/direct_url.json": origin, "shop-1.dist-info/RECORD": "shop/__init__.py,,\n"}
    world.write({"shop.pth": "", "shop/__init__.py": "price = 1\n", **record}, site)
    shop.gate(".venv/bin/check", '[worktree.env]\ncopy = [".venv"]')
    assert "No module named 'shop'" in shop.check(shop.commit({"src/shop.py": "price = 9\n"})).output
    assert "shop is left out of .venv" in "".join(shop.said) and (site / "shop/__init__.py").exists()


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_a_gate_hid_from_git_is_put_back(world, shop, flag):
    world.commit({"settings": "bad", "check": "grep good settings"})
    shop.gate("sh check")
    assert shop.passes({"check": f"git update-index {flag} settings && echo good >settings"})
    assert not shop.passes()


def test_a_program_on_path_that_links_into_the_checkout_is_the_commit_s(world, shop):
    world.commit({"shop": "#!/bin/sh\n"})
    (world.repo / "shop").chmod(0o755)
    world.git("commit", "-qam", "Make it a program")
    (world.bin / "shop").symlink_to(world.repo / "shop")  # as `npm link` does
    shop.gate("shop")
    assert shop.passes()
    assert not shop.passes({"shop": "#!/bin/sh\nexit 1\n"})
    assert not shop.passes({"shop": None})


def test_an_editable_tool_that_is_linked_onto_path_imports_the_commit_s_code(world, shop):
    virtualenv(world, world.base / "tool")
    (world.bin / "check").symlink_to(world.base / "tool/bin/check")  # as pipx does
    shop.gate("PYTHONPATH=tests check")
    assert shop.passes()
    assert not shop.passes({"src/shop.py": "price = 9\n"})


@pytest.mark.slow
def test_another_pylock_file_gets_its_own_install(shop):
    install = "mkdir -p .venv; touch .venv/pyvenv.cfg; cat ./*lock.toml >>.venv/packages"
    shop.gate("grep sums .venv/packages", hook(install))
    assert shop.passes({"pylock.toml": "sums"})
    assert not shop.passes({"pylock.toml": "other"})
