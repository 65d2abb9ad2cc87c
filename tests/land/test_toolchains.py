"""Real projects of each kind reject a broken branch, land a good one, and keep their incremental caches.

They need cargo, cc, make, node, npm, pnpm, poetry and uv on PATH, which `bash .ci/run slow` sees to, and no network.
"""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from paw.worktree import gate_place
from tests.land.crew import Crew

pytestmark = pytest.mark.slow
CALLERS_ENVIRONMENT = dict(os.environ)


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


@pytest.fixture
def export(world, project, monkeypatch):
    def set_variable(name, value):
        world.env[name] = str(value)
        monkeypatch.setenv(name, str(value))

    return set_variable


@pytest.fixture
def use(world, export):
    def put_on_path(*programs):
        for program in programs:
            found = shutil.which(program, path=CALLERS_ENVIRONMENT["PATH"])
            assert found, f"{program} is not on PATH"
            if program == "cargo":  # rustup's stand-in would look for it in this world's HOME
                sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], env=CALLERS_ENVIRONMENT, text=True)
                found = f"{sysroot.strip()}/bin/cargo"
            export("PATH", f"{world.env['PATH']}:{Path(found).parent}")

    return put_on_path


def judge(crew, cache, *broken):
    """Land a good branch, reject each broken one, and land again without remaking the file `cache`."""
    assert crew.land(crew.add("first")).landed == ["first"]
    [kept] = (gate_place.current(crew.project) / "gates").glob(cache)
    made_at = kept.stat().st_mtime_ns
    for number, change in enumerate(broken):
        agent = crew.add(f"broken{number}", {name: text or "" for name, text in change.items()})
        for name in [name for name, text in change.items() if text is None]:
            crew.world.git("rm", "-q", name, cwd=agent.path)
            crew.world.git("commit", "-qm", "Remove", cwd=agent.path)
        assert [one.branch for one in crew.land(agent).rejected] == [agent.branch]
    assert crew.land(crew.add("second")).landed == ["second"]
    assert kept.stat().st_mtime_ns == made_at


def python_project(name, more=""):
    build = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    return f'{build}[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.9"\n{more}'


PYTHON = {
    "pyproject.toml": python_project("shop", '[project.scripts]\nshop-check = "shop.check:main"\n'),
    "src/shop/__init__.py": "",
    "src/shop/prices.py": "price = 1\n",
    "src/shop/check.py": "from shop.prices import price\ndef main():\n    assert price == 1\n",
    ".gitignore": ".venv\n__pycache__\n",
}
BROKEN_PYTHON = [{"src/shop/prices.py": "price = 2\n"}, {"src/shop/prices.py": None}]


def test_an_editable_install_in_the_active_virtualenv(world, crew, use, export):
    use("uv")
    world.commit(PYTHON)
    world.run("sh", "-c", "uv venv --offline && uv pip install --offline -e .")
    export("VIRTUAL_ENV", world.repo / ".venv")
    export("PATH", f"{world.repo}/.venv/bin:{world.env['PATH']}")
    crew.gate("PYTHONPATH=tests shop-check || python -I -c 'import shop.check as c; c.main()'")
    judge(crew, "../python/*/bin/shop-check", *BROKEN_PYTHON)
    crew.gate("shop-check", setup_command="uv pip install --offline -e .")
    assert crew.land(crew.add("third")).landed == ["third"]
    assert world.run("python", "-c", "import shop; print(shop.__file__)").stdout.startswith(str(world.repo))


def test_uv_with_an_environment_shared_by_all_checkouts(world, crew, use, export):
    use("uv")
    export("UV_PROJECT_ENVIRONMENT", world.base / "shared")
    export("UV_OFFLINE", "1")
    world.write(PYTHON)
    world.run("uv", "sync")
    world.commit({**PYTHON, "uv.lock": (world.repo / "uv.lock").read_text()})
    crew.gate("uv run shop-check", setup_command="uv sync")
    judge(crew, ".venv/pyvenv.cfg", *BROKEN_PYTHON)
    assert world.run(world.base / "shared/bin/python", "-c", "import shop; print(shop)").stdout.count(str(world.repo))


def test_poetry_keeps_no_package_of_an_earlier_commit(world, crew, use):
    use("poetry")
    with zipfile.ZipFile(world.base / "sums-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sums.py", "")
        wheel.writestr("sums-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sums\nVersion: 1\n")
        wheel.writestr("sums-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("sums-1.dist-info/RECORD", "")
    without = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.9"\n'
    world.commit({"pyproject.toml": f'{without}sums = {{ path = "{wheel.filename}" }}\n'})
    crew.gate("poetry run python -c 'import sums'", '[worktree.hooks]\non_create = "poetry install"')

    assert crew.land(crew.add("first")).landed == ["first"]
    assert [one.branch for one in crew.land(crew.add("broken", {"pyproject.toml": without})).rejected] == ["broken"]
    assert not list(world.home.glob(".cache/pypoetry/virtualenvs/*"))


@pytest.mark.parametrize("manager", ["npm", "pnpm"])
@pytest.mark.parametrize("installed", ["by the hook", "in the main checkout"])
def test_a_node_workspace(world, crew, use, manager, installed):
    use("node", manager)
    needs = {"sums": "workspace:*" if manager == "pnpm" else "*"}
    root = {"name": "shop", "workspaces": ["packages/*"], "dependencies": needs, "scripts": {"test": "node check.js"}}
    files = {
        "package.json": json.dumps(root),
        "pnpm-workspace.yaml": "packages: ['packages/*']\n",
        "packages/sums/package.json": '{"name": "sums", "version": "1.0.0"}',
        "packages/sums/index.js": "exports.add = (a, b) => a + b\n",
        "check.js": "require('assert').equal(require('sums').add(2, 3), 5)\n",
        ".gitignore": "node_modules\n*lock*\n",
        ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
    }
    world.write(files)
    world.run(manager, "install")
    lock = "pnpm-lock.yaml" if manager == "pnpm" else "package-lock.json"
    world.git("add", "-f", lock)
    world.commit(files)
    command = f"{manager} install" if installed == "by the hook" else f"ln -s {world.repo}/node_modules node_modules"
    crew.gate(f"{manager} test", f'[worktree.hooks]\non_create = "{command} >&2 && touch node_modules/.made"')
    broken = [{"packages/sums/index.js": "exports.add = (a, b) => a - b\n"}, {"packages/sums/index.js": None}]
    judge(crew, "node_modules/.made", *broken)


def test_cargo_with_a_target_folder_shared_by_all_checkouts(world, crew, use, export):
    use("cargo", "cc")
    export("CARGO_TARGET_DIR", world.base / "shared")
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    world.commit(
        {
            "Cargo.toml": package.format("shop") + '[dependencies]\nsums = { path = "sums" }\n',
            "sums/Cargo.toml": package.format("sums"),
            "sums/src/lib.rs": "pub fn add(a: u8, b: u8) -> u8 { a + b }\n",
            "src/lib.rs": "pub fn total() -> u8 { sums::add(2, 3) }\n",
            "src/bin/check.rs": "fn main() { assert_eq!(shop::total(), 5) }\n",
        }
    )
    crew.gate("cargo build --offline && target/debug/check")
    broken = [{"src/lib.rs": "pub fn total() -> u8 { sums::add(2, 4) }\n"}, {"src/bin/check.rs": None}]
    judge(crew, "target/debug/deps/libsums-*.rlib", *broken)
    assert not (world.base / "shared").exists()


def test_make_with_its_objects_kept(world, crew, use):
    use("make", "cc")
    rules = "test: check\n\t$(CURDIR)/check\ncheck: $(patsubst %.c,%.o,$(wildcard *.c))\n\tcc -o $@ $^\n"
    world.commit(
        {
            "Makefile": rules,
            "main.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
            "sums.c": "int add(int a, int b) { return a + b; }\n",
            ".gitignore": "*.o\ncheck\n",
        }
    )
    crew.gate("make test", '[land]\nkeep = ["*.o"]')
    judge(crew, "main.o", {"sums.c": None}, {"sums.c": "int add(int a, int b) { return a - b; }\n"})
