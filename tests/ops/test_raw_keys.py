"""Keys that are typed at once can answer a dialog, so they are not a worker's to type."""

import pytest

from paw.errors import Forbidden
from paw.ops import callers, prompts
from tests.land.crew import Crew


def test_a_worker_types_no_keys_into_its_own_pane(world, project):
    agent = Crew(world, project).add("a")
    with pytest.raises(Forbidden, match="a worker may not type"):
        prompts.type_raw(project, callers.of_member(agent.id), ["a"], "1", enter=True)
