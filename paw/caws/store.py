"""Reads and writes `.caws/`, always in the main checkout, whichever worktree the caller is in."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from paw.caws import formats, identity, locks
from paw.caws.formats import CawsPolicy, Spec, Waiver
from paw.caws.log import Log, NewEvent
from paw.caws.schema import TEXT, Data, Malformed, Missing, check
from paw.errors import PawError
from paw.state.project import Project
from paw.system import checkouts, files

T = TypeVar("T", Spec, Waiver)
POLICY = ".caws/policy.yaml"
SPECS = ".caws/specs"
ARCHIVE = ".caws/specs/.archive"
WAIVERS = ".caws/waivers"
WORKTREES = ".caws/worktrees.json"
AGENTS = ".caws/agents.json"
MAX_BYTES = 1 << 20
_ENTRY = {"specId?": str, "path?": TEXT, "baseBranch?": str, "owner?": dict, "prior_owners?": [dict]}


class Loaded(NamedTuple, Generic[T]):
    """The valid specs or waivers of a folder, and what is wrong with its other files."""

    valid: list[T]
    problems: list[str]


class Store:
    """The files of `.caws/`. With `observing`, not even the cache of parsed files is written."""

    def __init__(self, project: Project, observing: bool = False) -> None:
        self.project = project
        self.root = project.root
        self.log = Log(project.root)
        self._cache = f"{project.folder}/yaml"
        self._observing = observing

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
        """Parse a YAML file, and hand its data to `build`."""
        return _parse_and_build(self.text(file), file, build, self._cache, self._observing)

    def policy(self) -> CawsPolicy:
        try:
            policy: CawsPolicy = self.load(POLICY, formats.policy_from)
        except Missing as error:
            raise Missing(f"{error}; `git paw init --governance` writes the default") from None
        return policy

    def specs(self, folder: str = SPECS) -> Loaded[Spec]:
        """Load every spec of a folder."""
        return self._load_all(folder, formats.spec_from)

    def spec(self, spec_id: str, archived: bool = False) -> Spec:
        """Load one spec, or raise Missing. With `archived`, look in the archive too."""
        spec = self._load_one(SPECS, spec_id, formats.spec_from)
        if not spec and archived:
            spec = self._load_one(ARCHIVE, spec_id, formats.spec_from)
        if not spec:
            raise Missing(f"there is no spec {spec_id}; `git paw specs list` shows them")
        return spec

    def waivers(self) -> Loaded[Waiver]:
        return self._load_all(WAIVERS, formats.waiver_from)

    def waiver(self, waiver_id: str) -> Waiver:
        """Load one waiver, or raise Missing."""
        waiver = self._load_one(WAIVERS, waiver_id, formats.waiver_from)
        if not waiver:
            raise Missing(f"there is no waiver {waiver_id}; `git paw waiver list` shows them")
        return waiver

    def registry(self, file: str = WORKTREES) -> dict[str, Data]:
        """Read the registry of worktrees, or that of agents. A missing one is empty."""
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
        """Let one writer at a time fill a draft, whose files and events are stored together or not at all."""
        with locks.held(self.root, "state"):
            draft = Draft(self)
            yield draft
            before = {file: checkouts.read(self.root, file) for file in draft.texts}
            try:
                _write_all(self.root, draft.texts)
                if draft.entries:
                    self.log.append(draft.entries, identity.actor())
            except BaseException:
                _write_all(self.root, before)
                raise

    def _yaml_files(self, folder: str) -> Iterator[str]:
        for name in checkouts.names(self.root, folder):
            if name.endswith((".yaml", ".yml")) and not name.startswith("."):
                yield f"{folder}/{name}"

    def _load_all(self, folder: str, build: Callable[[Data, str], T]) -> Loaded[T]:
        """Load a folder's files. Of two with one id, the one that is named after it counts."""
        items: list[T] = []
        problems = []
        for file in self._yaml_files(folder):
            try:
                items.append(self.load(file, build))
            except PawError as error:
                problems.append(str(error))
        items.sort(key=lambda item: (item.id, item.file != f"{folder}/{item.id}.yaml"))
        by_id: dict[str, T] = {}
        for item in items:
            if item.id in by_id:
                problems.append(f"{item.file} repeats the id {item.id} of {by_id[item.id].file}")
            else:
                by_id[item.id] = item
        return Loaded(list(by_id.values()), problems)

    def _load_one(self, folder: str, wanted: str, build: Callable[[Data, str], T]) -> T | None:
        """Try the file that is named after the id, and only then all the others."""
        if formats.SPEC_ID.holds(wanted):
            for suffix in ("yaml", "yml"):
                with suppress(Missing):
                    named: T = self.load(f"{folder}/{wanted}.{suffix}", build)
                    if named.id == wanted:
                        return named
        items: list[T] = self._load_all(folder, build).valid
        for item in items:
            if item.id == wanted:
                return item
        return None


class Draft:
    """What one command changes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.texts: dict[str, str | None] = {}  # None deletes the file
        self.entries: list[NewEvent] = []

    def put(self, file: str, text: str, build: Callable[[Data, str], T]) -> T:
        """Set a file's text, and return what it loads as. Nothing is written that would not load again."""
        item: T = _parse_and_build(text, file, build, self._store._cache, False)
        self.texts[file] = text
        return item

    def edit(self, spec: Spec, **changes: object) -> Spec:
        """Set top-level keys of a spec, or remove those given None."""
        from paw.caws import yamltext

        text = self.texts.get(spec.file) or self._store.text(spec.file)
        return self.put(spec.file, yamltext.edited(text, changes), formats.spec_from)

    def register(self, entries: dict[str, Data], file: str = WORKTREES) -> None:
        """Set the whole content of a registry."""
        self.texts[file] = json.dumps(entries, indent=2) + "\n"

    def delete(self, file: str) -> None:
        self.texts[file] = None

    def record(self, event: str, spec_id: str | None, /, **data: object) -> None:
        """Add an event for the log, without the keys that are None."""
        given = {key: value for key, value in data.items() if value is not None}
        self.entries.append(NewEvent(event, spec_id, given))


def _write_all(root: Path, contents: Mapping[str, str | bytes | None]) -> None:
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
    """Check the keys that we read. CAWS keeps others there too."""
    entries = json.loads(text)
    check(dict, entries, file)
    for name, entry in entries.items():
        source = f"{file}: {name}"
        check(dict, entry, source)
        known = {key: value for key, value in entry.items() if f"{key}?" in _ENTRY}
        check(_ENTRY, known, source)


@lru_cache(4096)
def _parse_and_build(text: str, file: str, build: Callable[[Data, str], Any], cache: str, observing: bool) -> Any:
    """Parse YAML through a cache on disk, since loading the library costs more than the rest of a command."""
    if len(text) > MAX_BYTES:
        raise Malformed(f"{file} is larger than {MAX_BYTES >> 20} MiB")
    cache_file = Path(cache, hashlib.blake2s(os.fsencode(file)).hexdigest())
    with suppress(OSError, ValueError):
        source, data = json.loads(cache_file.read_bytes())
        if source == text:
            return build(data, file)
    from paw.caws import yamltext

    data = yamltext.parse(text, file)
    if not observing:
        with suppress(OSError):  # a sandbox may forbid it
            cache_file.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            files.write(cache_file, json.dumps([text, data]), 0o600)
    return build(data, file)
