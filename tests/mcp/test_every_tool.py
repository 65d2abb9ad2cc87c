"""A tool that no test calls is a tool that nobody knows to work."""

import re
from pathlib import Path

from paw.mcp.tools import GOVERNANCE_TOOLS, TOOLS

NAMES = {tool.name for tool in (*TOOLS, *GOVERNANCE_TOOLS)}
TESTS = Path(__file__).parent


def test_every_tool_is_called_by_a_test():
    files = [*TESTS.glob("test_*.py"), TESTS.parent / "review/test_review.py", TESTS.parent / "hosts/test_features.py"]
    text = "\n".join(path.read_text() for path in files)
    called = set(re.findall(r'\b(?:call|owner|worker|orchestrator)(?:\.begin)?\(\s*"(\w+)"', text))
    # The table of acts has some in place of a test here.
    called.update(re.findall(r'\("mcp", "(\w+)"', (TESTS.parent / "ops/test_doors.py").read_text()))
    assert not NAMES - called


def test_every_tool_is_documented():
    page = (TESTS.parent.parent / "docs/mcp.md").read_text()
    assert not NAMES - set(re.findall(r"`(\w+)[`(]", page))
