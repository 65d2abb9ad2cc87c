"""Finds the tests that a change deletes, by the naming habits of the common test runners."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from paw.system import trees
from paw.system.git import Git

_TEST_FOLDERS = {"test", "tests", "spec", "__tests__", "e2e"}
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
    relevant = [change for change in changes if any(_may_hold_tests(side.path) for side in change)]
    if all(old.mode == trees.ABSENT for old, _ in relevant):
        return {}
    before = {old.path: _tests_in(git, old) for old, _ in relevant}
    after = {new.path: _tests_in(git, new) for _, new in relevant}
    arrived = {test for old, new in relevant for test in after[new.path] - before[old.path]}

    deleted: dict[str, list[str]] = {}
    for old, new in relevant:
        had = before[old.path]
        lost = had - after[new.path] - arrived
        if new.mode == trees.ABSENT and _test_rank(old.path):
            if lost or not had:
                deleted[old.path] = []
        elif _test_rank(new.path) < _test_rank(old.path):  # renamed so that no runner finds it
            deleted[old.path] = []
        elif lost and len(after[new.path]) < len(had):
            deleted[old.path] = sorted(lost)
    return deleted


def is_test_code(path: str) -> bool:
    """Say whether a test runner would run this file."""
    return _test_rank(path) == 2 or PurePosixPath(path).name == "conftest.py"


def _tests_in(git: Git, entry: trees.Entry) -> set[str]:
    return {"".join(groups) for groups in _TEST_DEFINITION.findall(trees.text(git, entry))}


def _may_hold_tests(path: str) -> bool:
    return _test_rank(path) > 0 or path.endswith(".rs")  # Rust keeps tests beside the code


def _test_rank(path: str) -> int:
    """Return 2 for a file that is named as a test, 1 for another in a folder of tests, and otherwise 0."""
    file = PurePosixPath(path)
    if file.suffix in (".md", ".rst"):
        return 0
    is_code = file.suffix not in (".txt", ".json", ".yml", ".yaml", ".bak", ".disabled", ".skip", ".old")
    if is_code and re.search(_TEST_FILE, file.name):
        return 2
    return 1 if _TEST_FOLDERS.intersection(file.parts[:-1]) else 0
