"""The one list of the places in which gates may run."""

from paw.gates.local_slot import LocalSlot
from paw.gates.slot import Slot
from paw.state.project import Project
from paw.worktree import gate_place


def listed(project: Project) -> list[Slot]:
    """List the slots, those to be used first at the front. Listing one makes nothing and reaches no other machine."""
    names = gate_place.NAMES[: project.config.land.slots]
    found: list[Slot] = [LocalSlot(project, name) for name in names]
    offers = {name: host.gate_slots for name, host in project.config.hosts.items() if host.gate_slots}
    if not offers:
        return found
    from paw.gates.remote_slot import RemoteSlot

    for place in range(len(gate_place.NAMES)):  # one on each host, before a second on any
        found += [RemoteSlot(project, host, place) for host, count in offers.items() if place < count]
    return found
