"""One call of the page's: its arguments, each checked as it is read, and the repository and agent that it names."""

import re
from functools import cached_property
from typing import Any, TypeVar

from paw.errors import PawError, UsageError
from paw.ops import agents, callers, dashboard
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.web.repositories import Repositories

T = TypeVar("T")
_OBJECT_ID = r"[0-9a-f]{40}|[0-9a-f]{64}"


class Call:
    def __init__(self, body: object, repositories: Repositories) -> None:
        if not isinstance(body, dict):
            raise UsageError("the body must be a JSON object")
        self._body: dict[str, Any] = body
        self.repositories = repositories

    def has(self, name: str) -> bool:
        return self._body.get(name) is not None

    def text(self, name: str, default: str | None = None) -> str:
        text = self._value(name, str, default)
        if "\0" in text:
            raise UsageError(f"'{name}' holds a NUL character; take it out")
        return text

    def words(self, name: str) -> str:
        """Read what a person has typed. Half of a surrogate pair, which nothing could store, is replaced."""
        return self.text(name).encode(errors="replace").decode()

    def number(self, name: str, default: int | None = None) -> int:
        number = self._value(name, int, default)
        if number < 0:
            raise UsageError(f"'{name}' must be a whole number from 0 up")
        return number

    def flag(self, name: str) -> bool:
        return self._value(name, bool, False)

    def matching(self, name: str, pattern: str) -> str:
        text = self.text(name)
        if not re.fullmatch(pattern, text):
            raise UsageError(f"'{name}' is not valid; reload the page")
        return text

    def object_id(self, name: str) -> str:
        """Read a whole object id. A name such as HEAD could come to mean something that the person has not read."""
        return self.matching(name, _OBJECT_ID)

    @cached_property
    def project(self) -> Project:
        return self.repositories.open(self.matching("repository", "[0-9a-f]+"))

    @cached_property
    def caller(self) -> Caller:
        return dashboard.enter(self.project, callers.of_process(self.project, None))

    @cached_property
    def agent(self) -> Agent:
        """Find the agent that the page showed, and never a later one on the same branch."""
        found = self.project.agents.get(self.text("agent"))
        if not found:
            raise PawError("that agent has been removed")
        return agents.find(self.project, self.caller, found._replace(uid=self.text("uid")))

    @property
    def subject(self) -> tuple[Project, Caller, Agent]:
        """Return the first three arguments of an operation on an agent."""
        return self.project, self.caller, self.agent

    def _value(self, name: str, kind: type[T], default: T | None) -> T:
        value = self._body.get(name)
        if value is None:
            value = default
        if type(value) is not kind:
            raise UsageError(f"'{name}' is missing, or is not of the type {kind.__name__}")
        return value
