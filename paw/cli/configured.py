"""The config as commands see it that also work outside a repository."""

from typing import TYPE_CHECKING

from paw.state.project import NoRepository, Project

if TYPE_CHECKING:
    from paw.config.load import Config


def layers() -> "Config":
    from paw.config.load import load

    try:
        return Project.find().layers
    except NoRepository:
        return load(None)
