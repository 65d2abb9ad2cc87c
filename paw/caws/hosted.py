"""Gives a host's clone the hub's rules as they stand, committed or not, for its agents' pre-edit hook.

The copy only stops mistakes early. What may land is judged on the hub, by the hub's own files.
"""

from collections.abc import Mapping
from contextlib import suppress

from paw.caws.store import MAX_BYTES, POLICY, SPECS, WAIVERS
from paw.errors import PawError
from paw.state.project import Project
from paw.system import checkouts


def rules(project: Project) -> dict[str, str]:
    """On the hub: return the texts of the policy, the specs and the waivers, by path."""
    texts = {}
    for name in _files(project):
        with suppress(PawError, OSError):  # the host then lacks it, which blocks edits just as it does here
            text = checkouts.read_text(project.root, name, MAX_BYTES)
            if text is not None:
                texts[name] = text
    return texts


def adopt(project: Project, texts: Mapping[str, str]) -> None:
    """On a host: make these the rules, in place of any that came with a commit."""
    for name, text in texts.items():
        checkouts.write(project.root, name, text)
    for name in _files(project):
        if name not in texts:
            checkouts.delete(project.root, name)


def _files(project: Project) -> list[str]:
    found = [POLICY]
    for folder in (SPECS, WAIVERS):
        with suppress(PawError):  # a link that leads out of the repository
            names = checkouts.names(project.root, folder)
            found += [f"{folder}/{name}" for name in names if name.endswith((".yaml", ".yml"))]
    return found
