"""The built file, the wheel and the git URL, each installed and run as a user would."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import build_zipapp
import paw
from paw.system import files
from tests.world import ROOT

VERSION = f"git-paw {paw.__version__}\n"
PYTHON = os.path.realpath(sys.executable)
SOURCES = ("LICENSE", "README.md", "pyproject.toml", "build_zipapp.py", "packaging", "helpers", "paw", "bin")

# Stands in for the entry point, so that a test can look around inside the built file.
PROBE = "import sys\ndef main():\n    exec(sys.argv[1], {'sys': sys})\n"
USE_THE_LIBRARIES = """
import importlib, importlib.metadata, os, pkgutil, paw
import blessed, bottle, cronsim, psutil, ruamel.yaml, waitress, watchfiles, wcmatch.glob
assert psutil.Process().pid == os.getpid()
assert not any(os.path.basename(folder).startswith("mcp-") for folder in sys.path)
assert importlib.metadata.version("mcp") and importlib.metadata.version("pydantic")
import acp.schema, jsonschema, mcp.server, mcp.types
assert acp.schema.TextContentBlock(type="text", text="t").text == "t"
assert mcp.types.Tool.model_validate({"name": "t", "inputSchema": {"type": "object"}}).name == "t"
jsonschema.validate(1, {"type": "integer"})
for module in pkgutil.walk_packages(paw.__path__, "paw."):
    if module.name != "paw.__main__":
        importlib.import_module(module.name)
print("%d.%d" % sys.version_info[:2])
"""


def run(*argv, code=0, **options):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert done.returncode == code, f"{argv} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def build(output, *options, root=ROOT):
    run(sys.executable, root / "build_zipapp.py", "--output", output, *options)
    return output


def copy_checkout(folder):
    folder.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def shipped(root):
    """The content of each file of ours that must ship, by its place in the installed package."""
    files = [path for name in ("paw", "helpers") for path in (root / name).rglob("[!.]*") if path.is_file()]
    names = [str(path.relative_to(root)) for path in files if "__pycache__" not in path.parts]
    return {name if name.startswith("paw/") else f"paw/{name}": (root / name).read_bytes() for name in names}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Path(os.environ.get("GIT_PAW_UNDER_TEST") or build(tmp_path_factory.mktemp("built") / "git-paw"))


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    """A built file whose only command runs the Python code in its first argument."""
    root = copy_checkout(tmp_path_factory.mktemp("probe") / "checkout")
    (root / "paw/cli/main.py").write_text(PROBE)
    (ROOT / ".cache").mkdir(exist_ok=True)
    (root / ".cache").symlink_to(ROOT / ".cache")
    return build(root / "git-paw", root=root)


class Machine:
    """An empty HOME, and a PATH that holds one Python and no other program."""

    def __init__(self, base):
        self.home, self.bin = base / 'ann\'s "home" $x é', base / "b in"
        self.home.mkdir()
        self.bin.mkdir()
        self.python = self.bin / "python3"
        self.python.symlink_to(PYTHON)
        self.cache = self.home / ".cache/git-paw"
        self.env = {"HOME": str(self.home), "PATH": str(self.bin), "LANG": "C.UTF-8"}

    def run(self, *argv, env=None, **options):
        return run(*argv, env=self.env | (env or {}), **{"cwd": self.home} | options)

    def script(self, name, text):
        path = self.bin / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def at_once(self, *argv):
        runs = [subprocess.Popen(argv, env=self.env, stdout=subprocess.PIPE, text=True) for _ in range(3)]
        return [(process.communicate()[0], process.returncode) for process in runs]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_git_finds_it_through_a_symlink_and_it_launches_an_agent(built, world):
    (world.bin / "git-paw").unlink()
    (world.bin / "git-paw").symlink_to(built)
    assert world.run("git", "paw", "--version").stdout == VERSION
    world.git("paw", "start", "--branches", "feat/a", "--prompt", "say hello")
    (agent,) = json.loads(world.git("paw", "status", "--json"))["worktrees"]
    assert "say hello" in world.launches(agent["worktree_path"])[0]["args"][-1]
    assert not list(world.home.glob(".cache/git-paw/mcp-*/")), "the MCP SDK was unpacked though unused"


def test_old_unpacked_builds_go_unless_something_uses_them(probe, machine):
    machine.run(probe, "pass")
    (own,), (sdk,) = machine.cache.glob("*/"), machine.cache.glob("*.zip")
    for name in ("unused", "recent", "of-a-session", "running"):
        for part in ("launch", "git-paw", "lib/lazy_sdk.py", f"../mcp-{name}/module.py", f"../mcp-{name}.zip"):
            files.write(machine.cache / name / part, f"mcp-{name}.zip")
    for name in ("unused", "of-a-session", "running", own.name):
        os.utime(machine.cache / name / "launch", (0, 0))
    data = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    files.write(machine.home / data / "git-paw/repos/k/scripts/git-paw", f"exec {machine.cache}/of-a-session/git-paw")
    with subprocess.Popen(["sh", "-c", "read line", machine.cache / "running/git-paw"], stdin=subprocess.PIPE):
        machine.run(probe, "from paw.system import builds; builds.prune()")
    kept = {
        form.format(name) for name in ("recent", "of-a-session", "running") for form in ("{}", "mcp-{}", "mcp-{}.zip")
    }
    assert set(os.listdir(machine.cache)) == {"lock", own.name, sdk.name, *kept}


def test_first_runs_at_once_unpack_one_whole_copy(probe, machine):
    assert machine.at_once(probe, "print('ran')") == [("ran\n", 0)] * 3
    (home,) = machine.cache.glob("*/")
    for name, content in shipped(probe.parent).items():
        assert (home / "lib" / name).read_bytes() == content
    assert os.access(home / "lib/paw/helpers/_paw_common.sh", os.X_OK)
    assert machine.cache.stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_first_imports_of_the_sdk_at_once_are_safe(probe, machine):
    version = f"3.{sys.version_info.minor}\n"
    assert machine.at_once(probe, "import rpds, attrs; print('3.%d' % sys.version_info[1])") == [(version, 0)] * 3
    assert machine.run(probe, USE_THE_LIBRARIES).stdout == version


def test_arguments_input_and_exit_status_pass_through(probe, machine):
    code = "import json; print(json.dumps([sys.argv[2:], input()])); sys.exit(7)"
    words = ["", "two words", "*", "it's", "-I", "$HOME", "a\nb", "--probe-python"]
    for _ in ("first", "later"):
        assert json.loads(machine.run(probe, code, *words, input="typed\n", code=7).stdout) == [words, "typed"]


def test_a_shim_is_used_once_and_adds_nothing_to_the_environment(probe, machine):
    machine.script("python3", f'echo >>"$HOME/calls"; export SHIM=1 PATH=/x; exec {shlex.quote(PYTHON)} "$@"')
    mine = dict.fromkeys(("python", "folder", "rest", "archive", "answer", "PYTHONHOME"), "mine")
    for _ in ("first", "later"):
        seen = json.loads(machine.run(probe, "import json, os; print(json.dumps({**os.environ}))", env=mine).stdout)
        # What any /bin/sh, macOS and Python itself add.
        for name in ("PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE", "__CF_USER_TEXT_ENCODING"):
            seen.pop(name, None)
        assert seen == machine.env | mine
    assert (machine.home / "calls").read_text() == "\n"


def test_bytecode_is_kept(probe, machine):
    machine.run(probe, "import paw.errors", env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert list(machine.cache.glob("*/lib/paw/__pycache__/errors.*.pyc"))


def test_a_running_version_can_start_itself_again_after_an_upgrade(built, probe, machine):
    installed = Path(shutil.copy(probe, machine.bin / "git-paw"))
    code = "import json; assert sys.flags.no_site; print(json.dumps([sys.executable, '-I', '-S', sys.argv[0]]))"
    again = json.loads(machine.run(installed, code).stdout)
    shutil.copy(built, installed)
    assert machine.run(installed, "--version").stdout == VERSION
    installed.unlink()
    assert machine.run(*again, "import attrs; print('still here')").stdout == "still here\n"


def test_another_python_is_found_when_the_remembered_one_has_gone(probe, machine, tmp_path):
    # A folder whose Python is real rather than a link, as each of pyenv's and Homebrew's is.
    prefix = tmp_path / "old python"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").symlink_to(Path(sys.base_prefix, "lib"))
    old = shutil.copy(PYTHON, prefix / "bin/python3")
    where = "print(sys.executable)"
    first = machine.run(probe, where, env={"PATH": str(prefix / "bin")}).stdout
    if first != f"{old}\n":
        pytest.skip("a copy of this Python hands over to the original")
    assert machine.run(probe, where).stdout == first
    shutil.rmtree(prefix)
    assert os.path.realpath(machine.run(probe, where).stdout.strip()) == PYTHON


def test_a_virtualenv_is_not_remembered(probe, machine, tmp_path):
    run(PYTHON, "-m", "venv", "--without-pip", tmp_path / "project")
    used = machine.run(probe, "print(sys.executable)", env={"PATH": str(tmp_path / "project/bin")}).stdout
    assert os.path.realpath(used.strip()) == PYTHON and str(tmp_path) not in used


def test_the_search_goes_past_pythons_that_do_not_work(built, machine):
    machine.script("python3", "echo 'pyenv: python3: command not found' >&2; exit 127")
    versions = machine.home / ".pyenv/versions/3.x/bin"
    versions.mkdir(parents=True)
    (versions / "python3").symlink_to(PYTHON)
    done = machine.run(built, "--version")
    assert (done.stdout, done.stderr) == (VERSION, "")


def test_no_python_is_a_clear_error(built, machine):
    machine.python.unlink()
    done = machine.run(built, "--version", code=1)
    assert "needs Python 3.11 or later" in done.stderr and "apt install python3" in done.stderr
    assert not done.stdout and not machine.cache.exists()


def test_nothing_in_the_current_folder_is_run(built, machine):
    with zipfile.ZipFile(built) as archive:
        key = json.loads(archive.read("build.json"))["key"]
    for name in (f"git-paw/{key}/launch", "python3", "json.py"):
        path = machine.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("#!/bin/sh\necho planted >ran; exit 9\n")
        path.chmod(0o755)
    env = {"XDG_CACHE_HOME": ".", "PATH": f".::{machine.bin}", "PYTHONPATH": "."}
    assert machine.run(built, "--version", env=env).stdout == VERSION
    assert not (machine.home / "ran").exists()


def test_an_interrupted_or_damaged_unpacking_is_redone(built, machine):
    (machine.cache / "unpacking/lib").mkdir(parents=True)
    (machine.cache / "unpacking/lib/stray.py").touch()
    assert machine.run(built, "--version").stdout == VERSION
    (home,) = machine.cache.glob("*/")
    assert not (home / "lib/stray.py").exists()
    (home / "git-paw").unlink()
    shutil.rmtree(home / "lib/paw")
    assert machine.run(built, "--version").stdout == VERSION


def test_a_cache_that_cannot_be_written_is_a_clear_error(built, machine):
    (machine.home / ".cache").touch()
    assert "Set XDG_CACHE_HOME" in machine.run(built, "--version", code=1).stderr
    assert machine.run(built, "--version", env={"XDG_CACHE_HOME": str(machine.bin)}).stdout == VERSION


def assert_requirements_are_met(file, **platform):
    """The build resolves nothing, so this is what holds the lists in packaging/ to pyproject.toml."""
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        found = {canonicalize_name(it["Name"]): it for it in (message_from_bytes(archive.read(n)) for n in names)}
    needed = set()
    for python in build_zipapp.PYTHONS:
        markers = {"python_version": python, "python_full_version": f"{python}.0", **platform}
        queue = [*map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])]
        while queue:
            wanted = queue.pop()
            name = canonicalize_name(wanted.name)
            assert name in found, f"add {wanted} to packaging/core.txt or packaging/mcp.txt"
            assert found[name]["Version"] in wanted.specifier, f"the pinned version is not {wanted}"
            assert f"{python}.0" in SpecifierSet(found[name].get("Requires-Python", "")), name
            needed.add(name)
            for inner in map(Requirement, found[name].get_all("Requires-Dist", [])):
                extras = ("", *wanted.extras)
                if not inner.marker or any(inner.marker.evaluate(markers | {"extra": it}) for it in extras):
                    queue.append(inner)
    assert needed == set(found), "pinned but not required"


def test_the_pins_meet_every_requirement(built):
    assert_requirements_are_met(built)


@pytest.mark.network
def test_the_same_sources_give_the_same_file(tmp_path):
    root = copy_checkout(tmp_path / "checkout")
    assert build(tmp_path / "a").read_bytes() == build(tmp_path / "b", root=root).read_bytes()


@pytest.mark.network
@pytest.mark.parametrize("version", build_zipapp.PYTHONS)
def test_every_supported_python_runs_all_of_it(version, built, probe, machine):
    python = next(Path.home().glob(f".pyenv/versions/{version}.*[0-9]/bin/python3"), None)
    if not python:
        python = ROOT / f".cache/python-{version}/bin/python3"
    if not python.exists():
        channel = ("--override-channels", "-c", "conda-forge")
        run("micromamba", "create", "-qy", "-p", python.parents[1], *channel, f"python={version}")
    machine.python.unlink()
    machine.python.symlink_to(python)
    assert machine.run(built, "--version").stdout == VERSION
    assert "start" in machine.run(built, "help").stdout
    assert machine.run(probe, USE_THE_LIBRARIES).stdout == f"{version}\n"


# How a native module for each target begins: its format, then its processor.
MACHINE_CODE = {
    "linux-x86_64": lambda code: code[:4] == b"\x7fELF" and code[18] == 0x3E,
    "linux-aarch64": lambda code: code[:4] == b"\x7fELF" and code[18] == 0xB7,
    "macos-x86_64": lambda code: code[:8] == b"\xcf\xfa\xed\xfe\x07\0\0\x01" or code[:4] == b"\xca\xfe\xba\xbe",
    "macos-arm64": lambda code: code[:8] == b"\xcf\xfa\xed\xfe\x0c\0\0\x01" or code[:4] == b"\xca\xfe\xba\xbe",
}


@pytest.mark.network
@pytest.mark.parametrize("target", build_zipapp.TARGETS.values(), ids=build_zipapp.TARGETS)
def test_each_target_gets_its_own_native_code(target, machine, tmp_path):
    file = build(tmp_path / "git-paw", "--target", target.name)
    with zipfile.ZipFile(file) as outer:
        sdk = zipfile.ZipFile(outer.extract(json.loads(outer.read("build.json"))["sdk"], tmp_path))
        native = {name: it.read(name) for it in (outer, sdk) for name in it.namelist() if name.endswith(".so")}
    assert [name for name, code in native.items() if not MACHINE_CODE[target.name](code)] == []
    assert all(name.endswith(".abi3.so") for name in native if name.startswith("lib/"))
    for python in build_zipapp.PYTHONS:
        assert f"pydantic_core/_pydantic_core.cpython-{python.replace('.', '')}-{target.abi}.so" in native
    system = "darwin" if target.abi == "darwin" else "linux"
    assert_requirements_are_met(file, sys_platform=system, platform_system=system.title())

    if system == sys.platform and target.name.endswith(os.uname().machine):
        assert machine.run(file, "--version").stdout == VERSION
    else:
        assert f"is for standard CPython on {target.name}" in machine.run(file, "--version", code=1).stderr


@pytest.mark.network
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_it_with_its_helpers(source, world, tmp_path):
    root = copy_checkout(tmp_path / "checkout")
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, root)
        (wanted,) = tmp_path.glob("git_paw-*.whl")
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            world.git(*command, cwd=root)
        wanted = f"git+{root.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--no-compile", wanted)
    originals = shipped(root)
    shutil.rmtree(root)

    (library,) = tmp_path.glob("venv/lib/python*/site-packages")
    for name, content in originals.items():
        assert (library / name).read_bytes() == content
    (world.bin / "git-paw").unlink()
    (world.bin / "git-paw").symlink_to(tmp_path / "venv/bin/git-paw")
    world.git("paw", "start", "--branches", "feat/a", "--prompt", "say hello")
    (agent,) = json.loads(world.git("paw", "status", "--json"))["worktrees"]
    assert "say hello" in world.launches(agent["worktree_path"])[0]["args"][-1]


@pytest.mark.network
def test_a_fresh_checkout_sets_itself_up_once(tmp_path):
    root = copy_checkout(tmp_path / "a checkout")
    (tmp_path / "link").symlink_to("a checkout/bin/git-paw")
    first = run(tmp_path / "link", "--version", stdin=subprocess.DEVNULL)
    assert first.stdout == VERSION and "Installing" in first.stderr
    later = run(tmp_path / "link", "--version")
    assert (later.stdout, later.stderr) == (VERSION, "")
    assert not list(root.glob(".venv/lib/*/site-packages/paw")), "a copy would go stale"

    moved = root.rename(tmp_path / "moved")
    assert run(moved / "bin/git-paw", "--version").stdout == VERSION
