import pytest

from tests.land.crew import Crew
from tests.mcp.client import Client


@pytest.mark.slow
def test_an_orchestrator_sees_the_queue_and_reads_a_gate_s_output(world, project):
    crew = Crew(world, project)
    crew.gate("echo all is well")
    crew.add("a")
    world.paw("verify")
    with Client(world) as orchestrator:
        [entry] = orchestrator("get_queue")["entries"]
        assert (entry["branch"], entry["gates"]) == ("a", "passed")
        output = orchestrator("get_gate_output")
        assert output["text"].endswith("all is well\n") and not output["running"]
        assert orchestrator("get_gate_output", offset=output["offset"])["text"] == ""
