import pytest

from paw.session import toolchains

TESTED = '\ufeff{"scripts": {"test": "vitest run"}, "dependencies": {"a": "1"}}'
PYTEST_EXTRA = '[project]\r\nname = "shop"\r\n[project.optional-dependencies]\r\ntests = ["pytest"]\r\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(files, programs):
        (tmp_path / "bin").mkdir()
        for program in programs.split():
            (tmp_path / "bin" / program).touch(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return toolchains.commands(tmp_path)

    return read


@pytest.mark.parametrize(
    ("files", "install", "test"),
    [
        ({"README.md": ""}, "", None),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, "", None),
        ({"package.json": "[]", "Makefile": "test := 1\n", "pyproject.toml": "["}, "", None),
        ({"package.json": TESTED}, "npm install --no-package-lock", "npm test"),
        ({"package.json": TESTED, "package-lock.json": ""}, "npm ci", "npm test"),
        ({"package.json": TESTED, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm test"),
        ({"package.json": TESTED, "yarn.lock": "__metadata:\n"}, "yarn install --immutable", "yarn test"),
        ({"package.json": TESTED, "bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"),
        ({"pyproject.toml": PYTEST_EXTRA, "uv.lock": ""}, "uv sync --frozen --extra tests", "uv run pytest"),
        ({"pyproject.toml": PYTEST_EXTRA, "poetry.lock": ""}, "poetry install --extras tests", "poetry run pytest"),
        (
            {"pyproject.toml": PYTEST_EXTRA},
            "python3 -m venv .venv && .venv/bin/pip install -q -e '.[tests]' pytest",
            ".venv/bin/python -m pytest",
        ),
        ({"pyproject.toml": PYTEST_EXTRA, "pdm.lock": ""}, "pdm sync", "pdm run pytest"),
        (
            {"pyproject.toml": PYTEST_EXTRA, "pdm.lock": '[metadata]\ngroups = ["default", "tests"]'},
            "pdm sync --group tests",
            "pdm run pytest",
        ),
        ({"mix.exs": ""}, "mix deps.get", "mix test"),
        ({"Gemfile": ""}, "", None),
        ({"Gemfile": "", ".rspec": ""}, "bundle install", "bundle exec rspec"),
        ({"Gemfile": "", "Rakefile": "", "test/a/cart_test.rb": ""}, "bundle install", "bundle exec rake test"),
        ({"Cargo.toml": "[workspace]"}, "", "cargo test --workspace"),
        ({"Cargo.toml": "", "Makefile": "all:\r\ntest: all\r\n"}, "", "make test"),
        ({"go.mod": "", ".envrc": ""}, "", "go test ./..."),
    ],
)
def test_the_commands_suit_the_project(read, files, install, test):
    found = read(files, "npm pnpm yarn bun uv poetry pdm mix bundle python3 cargo go make direnv")
    assert (found.install, found.gates.get("test")) == (install, test)


def test_only_installed_programs_are_proposed(read):
    files = {"package.json": TESTED, "pnpm-lock.yaml": "", "Makefile": "test:\n", "mise.toml": "[tools]", ".envrc": ""}
    assert read(files, "npm") == ("", {}, ["pnpm"])


def test_mise_provides_the_programs_that_it_lists(read):
    files = {"package.json": TESTED, "package-lock.json": "", "mise.toml": '[tools]\nnode = "22"\n[tasks]\nlint = "x"'}
    found = read(files, "mise")
    assert found.install.endswith('echo "MISE_TRUSTED_CONFIG_PATHS=$PWD" && mise install && mise exec -- npm ci')
    assert "mise trust" not in found.install
    assert found.gates == {"lint": "mise run lint", "test": "mise exec -- npm test"}
