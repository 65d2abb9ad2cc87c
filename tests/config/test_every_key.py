"""Each setting is named by a test of what it does."""

import ast
import re
from functools import cache

from tests.config.test_consent import LEAVES
from tests.world import ROOT

# These set every key, or time commands, and say nothing of what one key does.
GENERAL = ("test_consent.py", "test_every_key.py", "test_edit.py", "test_load.py")


@cache
def words_by_file():
    """List, for each test file, the words in its strings, keyword arguments and class names."""
    paths = [path for path in ROOT.glob("tests/**/test_*.py") if path.name not in GENERAL]
    return [words_in(path.read_text()) for path in paths]


def words_in(source):
    words = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            words.update(re.findall(r"\w+", node.value))
        elif isinstance(node, ast.keyword):
            words.add(node.arg)
        elif isinstance(node, ast.Name) and node.id[0].isupper():
            words.add(node.id.lower())
    return words


def is_named(key):
    """Say whether one file names both the key and its table."""
    steps = [step for step in key if step != "*"]
    return any(set(steps[-2:]) <= words for words in words_by_file())


def test_a_test_names_every_key():
    assert [".".join(key) for key in LEAVES if not is_named(key)] == [], "add a test to tests/config/test_effects.py"


def test_a_new_key_would_be_missed():
    assert not is_named(("supervisor", "never_heard_of"))
    assert not is_named(("never_heard_of", "enabled"))
