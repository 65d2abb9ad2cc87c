"""The one list of the places in which gates may run."""

from paw.gates.local_slot import LocalSlot
from paw.gates.slot import Slot
from paw.state.project import Project
from paw.worktree import gate_place


def listed(project: Project) -> list[Slot]:
    """List the slots, those to be used first at the front. Listing one makes nothing and reaches no other machine."""
    names = gate_place.NAMES[: project.config.land.slots]
    return [LocalSlot(project, name) for name in names]
