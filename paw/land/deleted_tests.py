"""Finds the tests that a change deletes, by the naming habits of the common test runners."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from paw.system import trees
from paw.system.git import Git

_TEST_FOLDERS = {"test", "tests", "spec", "__tests__", "e2e"}
_PROSE_SUFFIXES = (".md", ".rst")
_DATA_SUFFIXES = (".txt", ".json", ".yml", ".yaml", ".bak", ".disabled", ".skip", ".old")
# How strongly a path says that it is a test.
_NO_TEST = 0
_AMONG_TESTS = 1
_NAMED_AS_TEST = 2
_TEST_FILE = r"(?:^|[._-])(?:tests?|spec)[._-].*|.+Tests?\.\w+"
_TEST_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:async )?def (test\w*)|func (Test\w*)"
    r"|(?:it|test)[ (]\s*[\"'`](.+?)[\"'`]\s*(?:,|do\b)"
    r"|(?:#\[(?:\w+::)?test\]|@Test\b)[^{]*?(?:fn|void|fun) (\w+))",
    re.MULTILINE,
)


def among(git: Git, changes: Sequence[trees.Change]) -> dict[str, list[str]]:
    """Return the names of the deleted tests by file, with no names for a test file that is gone whole.

    A test that was renamed, or moved to another file, is not deleted.
    """
    relevant = []
    for change in changes:
        if _may_hold_tests(change.old.path) or _may_hold_tests(change.new.path):
            relevant.append(change)
    if all(change.old.mode == trees.ABSENT for change in relevant):
        return {}

    before = {}
    after = {}
    arrived: set[str] = set()
    for change in relevant:
        before[change] = _tests_in(git, change.old)
        after[change] = _tests_in(git, change.new)
        arrived |= after[change] - before[change]

    deleted = {}
    for change in relevant:
        lost = _lost_tests(change, before[change], after[change], arrived)
        if lost is not None:
            deleted[change.old.path] = lost
    return deleted


def _lost_tests(change: trees.Change, had: set[str], has: set[str], arrived: set[str]) -> list[str] | None:
    """Name the tests that one file lost. Return no names if it is gone whole, and None if nothing is lost."""
    old, new = change
    lost = had - has - arrived
    if new.mode == trees.ABSENT and _test_rank(old.path) != _NO_TEST:
        all_moved = had and not lost
        return None if all_moved else []
    if _test_rank(new.path) < _test_rank(old.path):  # renamed so that no runner finds it
        return []
    if lost and len(has) < len(had):
        return sorted(lost)
    return None


def _tests_in(git: Git, entry: trees.Entry) -> set[str]:
    return {"".join(groups) for groups in _TEST_DEFINITION.findall(trees.text(git, entry))}


def _may_hold_tests(path: str) -> bool:
    return _test_rank(path) != _NO_TEST or path.endswith(".rs")  # Rust keeps tests beside the code


def _test_rank(path: str) -> int:
    """Say how strongly a path says that it is a test."""
    file = PurePosixPath(path)
    if file.suffix in _PROSE_SUFFIXES:
        return _NO_TEST
    if file.suffix not in _DATA_SUFFIXES and re.search(_TEST_FILE, file.name):
        return _NAMED_AS_TEST
    if _TEST_FOLDERS.intersection(file.parent.parts):
        return _AMONG_TESTS
    return _NO_TEST
