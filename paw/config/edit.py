"""Changes a config file as its owner would: comments, unknown keys, line endings, mode and links stay."""

import codecs
import io
import itertools
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from paw.config import shape
from paw.config.settings import Settings
from paw.errors import PawError
from paw.system import files


def put(path: Path, table: Sequence[str], values: Mapping[str, object]) -> bool:
    """Set keys in a table, such as `("clis", "mine")` or `()` for the top. Says whether the file changed."""

    def change(text: str, wanted: shape.Table) -> str:
        inner: Any = (document := tomlkit.parse(text))
        keys = _spelled(wanted, table)
        existed, inline = _holds(wanted, keys), False
        named = {_spelled(wanted, [*table, name])[-1]: value for name, value in values.items()}
        for key in keys:
            wanted = wanted.setdefault(key, {})
            inline = inline or isinstance(inner.get(key), InlineTable)
            inner = inner.setdefault(key, tomlkit.inline_table()) if inline else inner.get(key, {})
        wanted.update(named)
        if existed or inline:
            inner.update(named)
            return tomlkit.dumps(document)
        # A new table goes last. tomlkit would put it among dotted keys, and so take in those below it.
        header = f"[{tomlkit.key(keys).as_string()}]"
        return f"{text.rstrip()}\n\n{header}\n{tomlkit.dumps(named)}".lstrip("\n")

    return _edit(path, change)


def remove(path: Path, key: Sequence[str]) -> bool:
    """Take out a key or a table that is there. Comment lines stay, since the last ones head what follows."""

    def drop(table: Any, keys: Sequence[str]) -> Any:
        del reduce(getitem, keys[:-1], table)[keys[-1]]
        return table

    def change(text: str, wanted: shape.Table) -> str:
        drop(wanted, keys := _spelled(wanted, key))
        kept = []
        for header, statement, meaning in _statements(text):
            if not _holds(meaning, keys):
                kept.append(statement)
            elif _leaves(drop(meaning, keys)):  # an inline table that holds others too
                kept.append(tomlkit.dumps(drop(tomlkit.parse(header + statement), keys)).removeprefix(header))
        return "".join(kept)

    return _edit(path, change)


def replace(path: Path, text: str, backups: Path) -> Path | None:
    """Write the file anew, readable by its owner alone. Returns the copy kept of what it held."""
    with _lock():
        backup = None
        if path.exists() and (old := path.read_bytes()) != text.encode():
            names = (backups / f"{path.name}.{number}.bak" for number in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            files.write(backup, old, 0o600)
        files.write(path.resolve(), text.encode(), 0o600)
    return backup


def rewrite(path: Path, text: str) -> bool:
    """Give a person's file new text, keeping its BOM, line endings, mode and the links that lead to it."""
    path = path.resolve()
    if not path.exists():
        return files.write(path, text.encode(), 0o600)
    old, mode = path.read_bytes(), path.stat().st_mode & 0o777
    if not mode & 0o200:
        raise PawError(f"{path} is read-only; make it writable, or edit it yourself")
    if old.count(b"\r\n") * 2 > old.count(b"\n"):
        text = text.replace("\n", "\r\n")
    changed = files.write(path, text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"), mode)
    path.chmod(mode)  # the umask may have narrowed it
    return changed


def _edit(path: Path, change: Callable[[str, shape.Table], str]) -> bool:
    """`change` returns the new text and also changes the plain table, which the text is then held to."""
    with _lock():
        before = files.read_text(path) if path.exists() else ""
        shape.build(Settings, wanted := shape.parse(before, str(path)), str(path))
        after, source = change(before, wanted), f"{path} was left alone, because the edited file"
        shape.build(Settings, wanted, source)
        if _leaves(shape.parse(after, source)) != _leaves(wanted):
            raise PawError(f"{source} would have had other settings changed too; edit it yourself")
        return after != before and rewrite(path, after)


def _lock() -> AbstractContextManager[None]:
    return files.locked(files.data_folder() / "config.lock", 30)


def _spelled(table: shape.Table, keys: Sequence[str]) -> list[str]:
    """The keys as the file spells them. Letter case counts only in the names that people choose."""
    spelled: list[str] = []
    for depth, name in enumerate(keys):
        chosen = depth == 1 and keys[0] in ("clis", "presets")
        spelled.append(name if chosen else next((key for key in table if key.lower() == name), name))
        table = table.get(spelled[-1], {})
    return spelled


def _holds(table: shape.Table, keys: Sequence[str]) -> bool:
    return not keys or (keys[0] in table and _holds(table[keys[0]], keys[1:]))


def _statements(text: str) -> Iterator[tuple[str, str, shape.Table]]:
    """Each header, assignment, comment and blank line, with the header above it and what it defines."""
    header = statement = ""
    for line in io.StringIO(text):
        statement += line
        try:
            defines = tomllib.loads(statement)
        except tomllib.TOMLDecodeError:  # a value that goes on in the next line
            continue
        if statement.lstrip().startswith("["):
            header = statement
            yield "", header, defines
        else:
            yield header, statement, defines and tomllib.loads(header + statement)
        statement = ""


def _leaves(table: shape.Table) -> shape.Table:
    """The table less its empty tables."""
    inner = {key: _leaves(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in inner.items() if value != {}}
