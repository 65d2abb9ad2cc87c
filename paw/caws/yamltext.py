"""YAML 1.2 as CAWS reads it, and edits that leave the rest of a person's file as it was."""

import io
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import RoundTripConstructor, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

from paw.caws.schema import Data, Malformed

# Aliases can make a small file into a huge value, so each counts as all that it stands for.
MAX_VALUES = 20_000
MAX_CHARACTERS = 2 << 20
MAX_DEPTH = 64
_BOM = "\ufeff"


class _PlainConstructor(SafeConstructor):
    pass


class _CommentKeepingConstructor(RoundTripConstructor):
    pass


for _constructor in (_PlainConstructor, _CommentKeepingConstructor):  # the core schema has no dates
    _constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def parse(text: str, source: str) -> Any:
    """Read a document as JSON could hold it: every key is text."""
    body = text.removeprefix(_BOM)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _PlainConstructor
    try:
        if "&" in body or len(body) > MAX_VALUES // 4:  # without anchors, a short text stays small
            _check_size(body)
        return json.loads(json.dumps(yaml.load(body)))
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        raise _malformed(error, text, source) from error


def _malformed(error: Exception, text: str, source: str) -> Malformed:
    """Say where and why parsing failed. Only some of the library's errors know the line."""
    place = source
    mark = getattr(error, "problem_mark", None)
    if mark:
        place += f":{mark.line + 1}"
    problem = getattr(error, "problem", None) or " ".join(str(error).split())
    if "\xa0" in text:
        problem += "; the file holds no-break spaces, which are not blanks"
    return Malformed(f"{place} is not valid YAML: {problem}")


class _Size(NamedTuple):
    values: int
    characters: int


def _check_size(text: str) -> None:
    """Measure the document with its aliases expanded, without building it, and stop at the first limit."""
    total = _Size(0, 0)
    anchored: dict[str, _Size] = {}
    unclosed: list[tuple[str, _Size]] = []  # each open list or table: its anchor, and the total before it
    for event in YAML(typ="safe", pure=True).parse(text):
        added = _Size(0, 0)
        if isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise ValueError(f"the alias *{event.anchor} is inside what it stands for")
            added = anchored.get(event.anchor, added)
        elif isinstance(event, events.ScalarEvent):
            added = _Size(1, len(event.value))
            anchored[event.anchor] = added
        elif isinstance(event, events.CollectionStartEvent):
            added = _Size(1, 0)
            unclosed.append((event.anchor, total))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = unclosed.pop()
            anchored[anchor] = _Size(total.values - before.values, total.characters - before.characters)
        total = _Size(total.values + added.values, total.characters + added.characters)
        if total.values > MAX_VALUES:
            raise ValueError(f"it holds too many values; the limit is {MAX_VALUES:,}")
        if total.characters > MAX_CHARACTERS:
            raise ValueError(f"its aliases expand to more than {MAX_CHARACTERS >> 20} MiB")
        if len(unclosed) > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def render(data: Data) -> str:
    """Write data as a YAML document."""
    return _dumped(_quoted(data))


def edited(text: str, changes: Mapping[str, Any]) -> str:
    """Set top-level keys, or remove those given None. Setting and then removing a key restores every byte."""
    bom = _BOM if text.startswith(_BOM) else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    body = text.removeprefix(_BOM).replace("\r\n", "\n")
    for key, value in changes.items():
        body = _with_key(body, key, value)
    return bom + body.replace("\n", newline)


def _with_key(text: str, key: str, value: Any) -> str:
    """Set or remove one key, by editing only its own line where that is possible."""
    root = YAML(typ="safe", pure=True).compose(text)
    key_nodes = {name.value: name for name, _ in root.value}
    value_nodes = {name.value: node for name, node in root.value}
    old = value_nodes.get(key)
    if value is None and not old:
        return text
    if root.flow_style or root.start_mark.column:
        return _rewritten(text, key, value)
    if not old:
        # A new key goes below the state, which people look at first.
        state = value_nodes.get("lifecycle_state") or value_nodes["status"]
        end = _line_end(text, state.end_mark.index)
        return text[:end] + "\n" + _line(key, value) + text[end:]
    if old.id != "scalar" or old.style in ("|", ">"):
        return _rewritten(text, key, value)

    start = key_nodes[key].start_mark.index
    if value is not None:
        return text[:start] + _line(key, value) + text[old.end_mark.index :]
    end = _line_end(text, old.end_mark.index)
    if start == 0:
        return text[end + 1 :]
    return text[: start - 1] + text[end:]


def _line(key: str, value: Any) -> str:
    return render({key: value}).removesuffix("\n")


def _line_end(text: str, index: int) -> int:
    return (text + "\n").index("\n", index)


def _rewritten(text: str, key: str, value: Any) -> str:
    """Set or remove a key by writing the whole document anew. Comments stay, and indentation becomes the usual."""
    document = _writer().load(text)
    if value is None:
        del document[key]
    else:
        _merge(document, key, value)
    return _dumped(document)


def _merge(parent: Any, key: str, value: Any) -> None:
    """Set a key, keeping the nodes that do not change, since those carry the comments."""
    old = parent.get(key)
    if isinstance(old, dict) and isinstance(value, dict):
        for name, item in value.items():
            _merge(old, name, item)
    elif old and isinstance(old, list) and value:
        for gone in [item for item in old if item not in value]:
            del old[old.index(gone)]
        old.extend([_quoted(item) for item in value if item not in old])
    else:
        parent[key] = _quoted(value)


def _quoted(value: Any) -> Any:
    """Put text in quotes unless it is one plain word, since other YAML readers see dates and booleans in more."""
    if isinstance(value, dict):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.isascii() and value.replace("-", "_").isidentifier():
        return value
    if value.isprintable():
        return SingleQuotedScalarString(value)
    return DoubleQuotedScalarString(value)


def _writer() -> YAML:
    yaml = YAML(pure=True)
    yaml.Constructor = _CommentKeepingConstructor
    yaml.preserve_quotes = True
    yaml.width = 1 << 20  # never fold a line
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dumped(document: object) -> str:
    text = io.StringIO()
    _writer().dump(document, text)
    return text.getvalue()
