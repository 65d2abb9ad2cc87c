"""Changes a config file as its owner would: comments, unknown keys, line endings, mode and links stay."""

import codecs
import io
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import InlineTable

from paw.config import shape
from paw.config.settings import Settings
from paw.errors import PawError
from paw.system import files


class _Statement(NamedTuple):
    """A header, an assignment, a comment or a blank line."""

    text: str
    header: str  # of the table that it stands in
    defines: shape.Table


def put(path: Path, table: Sequence[str], values: Mapping[str, object]) -> bool:
    """Set keys in a table, such as `("clis", "mine")` or `()` for the top. Say whether the file changed."""

    def change(text: str, wanted: shape.Table) -> str:
        keys = _spelled(wanted, table)
        existed = _holds(wanted, keys)
        named = {}
        for name, value in values.items():
            spelled = _spelled(wanted, [*table, name])
            named[spelled[-1]] = value
        for key in keys:
            wanted = wanted.setdefault(key, {})
        wanted.update(named)
        return _with_values(text, keys, named, existed)

    return _edit(path, change)


def _with_values(text: str, keys: Sequence[str], values: shape.Table, table_exists: bool) -> str:
    """Return the text with these values set in the table at `keys`."""
    document = tomlkit.parse(text)
    table: Any = document
    inline = False
    for key in keys:
        if isinstance(table.get(key), InlineTable):
            inline = True
        if inline:
            table.setdefault(key, tomlkit.inline_table())
        table = table.get(key, {})
    if table_exists or inline:
        table.update(values)
        return tomlkit.dumps(document)
    # A new table goes last. tomlkit would put it among dotted keys, and so take in those below it.
    header = tomlkit.key(keys).as_string()
    appended = f"{text.rstrip()}\n\n[{header}]\n{tomlkit.dumps(values)}"
    return appended.lstrip("\n")


def remove(path: Path, key: Sequence[str]) -> bool:
    """Take out a key or a table that is there. Comment lines stay, since the last ones head what follows."""

    def change(text: str, wanted: shape.Table) -> str:
        keys = _spelled(wanted, key)
        _drop(wanted, keys)
        return "".join(_without(statement, keys) for statement in _statements(text))

    return _edit(path, change)


def _without(statement: _Statement, keys: Sequence[str]) -> str:
    """Return what is left of a statement once this key is gone."""
    if not _holds(statement.defines, keys):
        return statement.text
    _drop(statement.defines, keys)
    if not _leaves(statement.defines):
        return ""
    # It is an inline table that holds other keys too.
    document = tomlkit.parse(statement.header + statement.text)
    _drop(document, keys)
    return tomlkit.dumps(document).removeprefix(statement.header)


def _drop(table: Any, keys: Sequence[str]) -> None:
    *above, last = keys
    for key in above:
        table = table[key]
    del table[last]


def replace(path: Path, text: str, backups: Path) -> Path | None:
    """Write the file anew, readable by its owner alone. Return the copy kept of what it held."""
    new = text.encode()
    with _lock():
        backup = None
        if path.exists() and path.read_bytes() != new:
            backup = _free_backup_name(backups, path.name)
            files.write(backup, path.read_bytes(), 0o600)
        files.write(path.resolve(), new, 0o600)
    return backup


def _free_backup_name(folder: Path, name: str) -> Path:
    number = 1
    while (folder / f"{name}.{number}.bak").exists():
        number += 1
    return folder / f"{name}.{number}.bak"


def rewrite(path: Path, text: str) -> bool:
    """Give a person's file new text, keeping its BOM, line endings, mode and the links that lead to it."""
    path = path.resolve()
    if not path.exists():
        return files.write(path, text.encode(), 0o600)
    old = path.read_bytes()
    mode = path.stat().st_mode & 0o777
    if not mode & 0o200:
        raise PawError(f"{path} is read-only; make it writable, or edit it yourself")
    if old.count(b"\r\n") * 2 > old.count(b"\n"):
        text = text.replace("\n", "\r\n")
    encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
    changed = files.write(path, text.encode(encoding), mode)
    path.chmod(mode)  # the umask may have narrowed it
    return changed


def _edit(path: Path, change: Callable[[str, shape.Table], str]) -> bool:
    """Edit a file. `change` returns the new text, and also changes the plain table that the text must then match."""
    with _lock():
        before = files.read_text(path) if path.exists() else ""
        wanted = shape.parse(before, str(path))
        shape.build(Settings, wanted, str(path))
        after = change(before, wanted)
        source = f"{path} was left alone, because the edited file"
        shape.build(Settings, wanted, source)
        written = shape.parse(after, source)
        if _leaves(written) != _leaves(wanted):
            raise PawError(f"{source} would have had other settings changed too; edit it yourself")
        if after == before:
            return False
        return rewrite(path, after)


def _lock() -> AbstractContextManager[None]:
    return files.locked(files.data_folder() / "config.lock", 30)


def _spelled(table: shape.Table, keys: Sequence[str]) -> list[str]:
    """Return the keys as the file spells them. Letter case counts only in the names that people choose."""
    spelled = []
    for depth, name in enumerate(keys):
        is_chosen = depth == 1 and keys[0] in ("clis", "hosts", "presets")
        if not is_chosen:
            name = shape.spelling_in(table, name)
        spelled.append(name)
        table = table.get(name, {})
    return spelled


def _holds(table: shape.Table, keys: Sequence[str]) -> bool:
    for key in keys:
        if key not in table:
            return False
        table = table[key]
    return True


def _statements(text: str) -> Iterator[_Statement]:
    """Split TOML text into its statements."""
    header = ""
    statement = ""
    for line in io.StringIO(text):
        statement += line
        try:
            defines = tomllib.loads(statement)
        except tomllib.TOMLDecodeError:  # a value that goes on in the next line
            continue
        if statement.lstrip().startswith("["):
            header = statement
            yield _Statement(statement, "", defines)
        elif defines:
            yield _Statement(statement, header, tomllib.loads(header + statement))
        else:
            yield _Statement(statement, header, {})
        statement = ""


def _leaves(table: shape.Table) -> shape.Table:
    """Return the table less its empty tables."""
    kept = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = _leaves(value)
        if value != {}:
            kept[key] = value
    return kept
