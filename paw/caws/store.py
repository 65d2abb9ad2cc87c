"""Reads and writes `.caws/`, always in the main checkout, whichever worktree the caller is in."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from paw.caws import formats, identity, locks
from paw.caws.formats import Policy, Spec, Waiver
from paw.caws.log import Entry, Log
from paw.caws.schema import TEXT, Data, Malformed, Missing, check
from paw.errors import PawError
from paw.state.project import Project
from paw.system import checkouts, files

T = TypeVar("T", Spec, Waiver)
POLICY, SPECS, WAIVERS = ".caws/policy.yaml", ".caws/specs", ".caws/waivers"
ARCHIVE, WORKTREES, AGENTS = f"{SPECS}/.archive", ".caws/worktrees.json", ".caws/agents.json"
MAX_BYTES = 1 << 20
_ENTRY = {"specId?": str, "path?": TEXT, "baseBranch?": str, "owner?": dict, "prior_owners?": [dict]}


class Store:
    """With `observing`, not even the cache of parsed files is written."""

    def __init__(self, project: Project, observing: bool = False) -> None:
        self.project, self.root, self.log = project, project.root, Log(project.root)
        self._cache, self._observing = f"{project.folder}/yaml", observing

    def text(self, file: str) -> str:
        """Read a file exactly as saved, so that an edit can keep its BOM and line endings."""
        try:
            data = checkouts.read(self.root, file, MAX_BYTES)
        except PawError as error:
            raise Malformed(str(error).removeprefix(f"{self.root}/")) from error
        if data is None:
            raise Missing(f"{file} is missing")
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise Malformed(f"{file} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error

    def load(self, file: str, build: Callable[[Data, str], Any]) -> Any:
        return _built(self.text(file), file, build, self._cache, self._observing)

    def policy(self) -> Policy:
        try:
            policy: Policy = self.load(POLICY, formats.policy_from)
        except Missing as error:
            raise Missing(f"{error}; `git paw init --governance` writes the default") from None
        return policy

    def specs(self, folder: str = SPECS) -> tuple[list[Spec], list[str]]:
        """The valid specs, and what is wrong with the other files."""
        return self._all(folder, formats.spec_from)

    def spec(self, spec_id: str, archived: bool = False) -> Spec:
        for folder in (SPECS, ARCHIVE) if archived else (SPECS,):
            if found := self._one(folder, spec_id, formats.spec_from):
                return found
        raise Missing(f"there is no spec {spec_id}; `git paw specs list` shows them")

    def waivers(self) -> tuple[list[Waiver], list[str]]:
        return self._all(WAIVERS, formats.waiver_from)

    def waiver(self, waiver_id: str) -> Waiver:
        if found := self._one(WAIVERS, waiver_id, formats.waiver_from):
            return found
        raise Missing(f"there is no waiver {waiver_id}; `git paw waiver list` shows them")

    def registry(self, file: str = WORKTREES) -> dict[str, Data]:
        try:
            entries: dict[str, Data] = json.loads(self.text(file).removeprefix("\ufeff"))
        except Missing:
            return {}
        except (ValueError, RecursionError) as error:
            raise Malformed(f"{file} is not valid JSON: {error}") from error
        _check_registry(json.dumps(entries), file)
        return entries

    def blob(self, text: str, *options: str) -> str:
        """Store text in git, as UTF-8 whatever the locale."""
        return self.project.git("hash-object", "-w", "--stdin", *options, input=os.fsdecode(text.encode()))

    @contextmanager
    def changing(self) -> Iterator["Draft"]:
        """One writer at a time. The draft's files and events are stored together or not at all."""
        with locks.held(self.root, "state"):
            yield (draft := Draft(self))
            before = {file: checkouts.read(self.root, file) for file in draft.texts}
            try:
                _put(self.root, draft.texts)
                if draft.entries:
                    self.log.append(draft.entries, identity.actor())
            except BaseException:
                _put(self.root, before)
                raise

    def _names(self, folder: str) -> list[str]:
        names = checkouts.names(self.root, folder)
        return [f"{folder}/{name}" for name in names if name.endswith((".yaml", ".yml")) and name[0] != "."]

    def _all(self, folder: str, build: Callable[[Data, str], T]) -> tuple[list[T], list[str]]:
        loaded: list[T] = []
        problems = []
        for file in self._names(folder):
            try:
                loaded.append(self.load(file, build))
            except PawError as error:
                problems.append(str(error))
        found: dict[str, T] = {}
        for item in sorted(loaded, key=lambda item: (item.id, item.file != f"{folder}/{item.id}.yaml")):
            if (first := found.setdefault(item.id, item)) is not item:
                problems.append(f"{item.file} repeats the id {item.id} of {first.file}")
        return list(found.values()), problems

    def _one(self, folder: str, wanted: str, build: Callable[[Data, str], T]) -> T | None:
        if formats.SPEC_ID.holds(wanted):
            for suffix in ("yaml", "yml"):
                with suppress(Missing):
                    item: T = self.load(f"{folder}/{wanted}.{suffix}", build)
                    if item.id == wanted:
                        return item
        return next((item for item in self._all(folder, build)[0] if item.id == wanted), None)


class Draft:
    """What one command changes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.texts: dict[str, str | None] = {}  # None deletes the file
        self.entries: list[Entry] = []

    def put(self, file: str, text: str, build: Callable[[Data, str], T]) -> T:
        """Nothing is written that would not load again."""
        item: T = _built(text, file, build, self._store._cache, False)
        self.texts[file] = text
        return item

    def edit(self, spec: Spec, **changes: object) -> Spec:
        from paw.caws import yamltext

        text = self.texts.get(spec.file) or self._store.text(spec.file)
        return self.put(spec.file, yamltext.edited(text, changes), formats.spec_from)

    def register(self, entries: dict[str, Data], file: str = WORKTREES) -> None:
        self.texts[file] = json.dumps(entries, indent=2) + "\n"

    def record(self, event: str, spec_id: str | None, /, **data: object) -> None:
        self.entries.append(Entry(event, spec_id, {key: item for key, item in data.items() if item is not None}))


def _put(root: Path, contents: Mapping[str, str | bytes | None]) -> None:
    """Write files, and delete those given None. Deleting comes last, so that a crash in a move loses nothing."""
    for file, content in contents.items():
        if content is not None:
            data = content.encode() if isinstance(content, str) else content
            checkouts.write(root, file, data, through_link=True)
    for file, content in contents.items():
        if content is None:
            checkouts.delete(root, file)


@lru_cache(4)
def _check_registry(text: str, file: str) -> None:
    check(dict, entries := json.loads(text), file)
    for name, entry in entries.items():
        check(dict, entry, f"{file}: {name}")
        check(_ENTRY, {key: item for key, item in entry.items() if f"{key}?" in _ENTRY}, f"{file}: {name}")


@lru_cache(4096)
def _built(text: str, file: str, build: Callable[[Data, str], Any], cache: str, observing: bool) -> Any:
    """Loading the YAML library costs more than the rest of a command, so its results are kept on disk too."""
    if len(text) > MAX_BYTES:
        raise Malformed(f"{file} is larger than {MAX_BYTES >> 20} MiB")
    kept = Path(cache, hashlib.blake2s(os.fsencode(file)).hexdigest())
    with suppress(OSError, ValueError):
        source, data = json.loads(kept.read_bytes())
        if source == text:
            return build(data, file)
    from paw.caws import yamltext

    data = yamltext.parse(text, file)
    if not observing:
        with suppress(OSError):  # a sandbox may forbid it
            kept.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            files.write(kept, json.dumps([text, data]), 0o600)
    return build(data, file)
