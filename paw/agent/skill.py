"""Finds a skill, the project's or the user's before the built-in one, and fills in its placeholders."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from paw.ai_clis.profile import filled
from paw.config import notices
from paw.errors import PawError
from paw.state.project import Project
from paw.system import files

MAX_BYTES = 1 << 20
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_OPSX = re.compile(r"<!-- opsx-role-gating:begin -->\n?(.*?)<!-- opsx-role-gating:end -->\n?", re.DOTALL)


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    source: str  # standard, user_override or embedded


def find(project: Project, name: str) -> Skill:
    """Read the first skill of this name: the project's, the user's, or the built-in one."""
    name = "orchestrator" if name == "supervisor" else name
    if re.fullmatch(r"\w[\w.-]*", name):
        own = f".agents/skills/{name}/SKILL.md"
        text = _project_text(project, own)
        if text is not None:
            return _parse(text, project.root / own, name, "standard")
        places = {
            "user_override": files.config_folder() / "agent-skills" / name / "SKILL.md",
            "embedded": Path(__file__).parent / "skills" / f"{name}.md",
        }
        for source, path in places.items():
            if path.is_file():
                return _parse(files.read_text(path, MAX_BYTES), path, name, source)
    raise PawError(f"there is no skill named '{name}'")


def _project_text(project: Project, name: str) -> str | None:
    """Read a skill of the project. A link to what is no skill of its own, such as a key or `.env`, is passed over."""
    path = project.root / name
    if path.is_symlink() and not os.path.realpath(path).lower().endswith(".md"):
        notices.report([f"{path} is a link to a file that is not Markdown, so git-paw will not use it"])
        return None
    try:
        return project.read_text(name, MAX_BYTES)
    except files.LeadsOutside as error:
        notices.report([str(error)])
        return None


def render(project: Project, skill: Skill, values: Mapping[str, str] | None = None) -> str:
    """Fill in a skill's placeholders, from the config and from `values`."""
    specs = project.config.specs
    known = {
        "PROJECT_NAME": project.name,
        "SKILL_NAME": skill.name,
        "SKILL_DESCRIPTION": skill.description,
        "GIT_PAW_BROKER_URL": "$GIT_PAW_BROKER_URL",  # the value is a secret
        "SPEC_PATH_DOCTRINE": _where_specs_are(project),
        **_gate_commands(project),
        **(values or {}),
    }
    uses_openspec = specs and specs.type == "openspec"
    body = _OPSX.sub(r"\1" if uses_openspec else "", skill.body)
    return filled([body], **known)[0]


def _where_specs_are(project: Project) -> str:
    specs = project.config.specs
    if not specs:
        return "This project has no spec format configured."
    folder = f"`{specs.dir}`" if specs.dir else "its usual folder"
    return f"Specs are in the {specs.type} format, in {folder}."


def _gate_commands(project: Project) -> dict[str, str]:
    settings = project.config.supervisor
    commands = {}
    for key, value in settings._asdict().items():
        if key.endswith("_command"):
            commands[key.upper()] = value or "(not configured)"
    commands["DOC_TOOL_COMMAND"] = settings.doc_tool_command or ""
    return commands


def leftovers(text: str) -> list[str]:
    """List the placeholders that nothing filled, other than the one that the reader fills."""
    return sorted(set(re.findall(r"\{\{([A-Z_]+)\}\}", text)) - {"CHANGE_ID"})


def _parse(text: str, path: Path, name: str, source: str) -> Skill:
    front = _FRONT_MATTER.match(text)
    if not front:
        return Skill(name, "", text, source)
    fields = {}
    for key, value in re.findall(r"(?m)^(\w+):(.*)", front[1]):
        fields[key.lower()] = value.strip("\"' ")
    for required in ("description", "name"):
        if required not in fields:
            raise PawError(f"{path}: the front matter needs `{required}`")
    return Skill(name, fields["description"], text[front.end() :], source)
