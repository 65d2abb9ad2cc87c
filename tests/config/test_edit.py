import re
import tomllib

import pytest

from paw.config import edit, shape, template
from paw.config.settings import Settings
from paw.errors import PawError


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return tmp_path / "config.toml"


def test_the_file_stays_its_owners(path):
    original = "\ufeff# mine\r\nfuture = 1  # unknown\r\n".encode()
    real = path.with_name("dotfile")
    real.write_bytes(original)
    real.chmod(0o664)
    path.symlink_to(real)
    assert edit.put(path, ("clis", "A"), {"command": "a"})
    assert not edit.put(path, ("clis", "A"), {"command": "a"})
    assert real.read_bytes() == original + b'\r\n[clis.A]\r\ncommand = "a"\r\n'
    assert (path.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o664)


@pytest.mark.parametrize(
    "text",
    [
        '[clis.a]\ncommand = "a"\n[clis.a.approval_args]\nauto = "-y"\n\n# kept\n[clis.b]\ncommand = "b"',
        '[CLIS.a]\nCommand = "a"\n# kept\n[logging]\nenabled = true\n[CLIS.b]\ncommand = "b"\n',
        '[clis.a]\ncommand = "a"\n# kept\n[clis.b]\ncommand = "b"\n[clis.a.approval_args]\nauto = "-y"\n',
        'clis = { a = { command = "a" }, b = { command = "b" } }\n# kept\n',
        'clis.a.command = "a"\n# kept\nclis.b.command = "b"\nmouse = false\n',
        'clis.a.command = "a"\nclis.b.command = "b"\n# kept\nmouse = false\n[logging]\n',
        '[clis]\na.command = "a"\n# kept\nb = { command = "b" }\n',
    ],
)
def test_every_way_to_write_a_table(path, text):
    def settings():
        return shape.build(Settings, tomllib.loads(path.read_text()), "")

    path.write_text(text)
    before = settings()
    edit.put(path, ("clis", "a"), {"command": "new", "display_name": "A"})
    edit.put(path, ("clis", "c"), {"command": "c"})
    assert {name: cli.command for name, cli in settings().clis.items()} == {"a": "new", "b": "b", "c": "c"}
    edit.remove(path, ("clis", "a"))
    edit.remove(path, ("clis", "c"))
    assert settings() == before._replace(clis={"b": before.clis["b"]})
    assert "# kept" in path.read_text()


def test_bad_edits_change_nothing(path):
    path.write_text("mouse = true\n")
    with pytest.raises(PawError, match="left alone"):
        edit.put(path, (), {"mouse": "yes"})
    path.chmod(0o444)
    with pytest.raises(PawError, match="read-only"):
        edit.put(path, (), {"mouse": False})
    assert path.read_text() == "mouse = true\n"


def keys(value, prefix=""):
    """The dotted keys of a settings value, or of a parsed table."""
    for name, item in (value if isinstance(value, dict) else value._asdict()).items():
        nested = isinstance(item, dict) or hasattr(item, "_asdict")
        yield from keys(item, f"{prefix}{name}.") if nested else [prefix + name]


def test_the_template_has_every_setting_with_its_default():
    assert tomllib.loads(template.text()) == {}
    everything, unknown = re.sub("(?m)^# ", "", template.text()), []
    shape.build(Settings, table := tomllib.loads(everything), "", unknown)
    assert not unknown
    assert set(keys(Settings())) - set(keys(table)) == {"specs", "trigger", "mcp_servers"}
    defaults = re.sub(r"(?m)^.*# example.*|^\[(specs|presets|clis|hosts).*", "", everything)
    assert shape.as_table(shape.build(Settings, tomllib.loads(defaults), "")) == shape.as_table(Settings())


def test_the_template_with_choices():
    chosen = {"worktree_placement": "child", "supervisor.enabled": False}
    assert tomllib.loads(template.text(chosen)) == {"worktree_placement": "child", "supervisor": {"enabled": False}}
