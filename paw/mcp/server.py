"""Serves the tools on standard input and output, with calls running side by side."""

import inspect
import json
import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations

import paw
from paw.errors import Forbidden, PawError
from paw.mcp import code, coordination, documents, governance, integration, lifecycle, messages
from paw.mcp.foreground import Foreground
from paw.mcp.tool import Tool
from paw.mcp.transport import Server
from paw.state import caller
from paw.state.project import Project
from paw.system.text import jsonable


def project_for(folder: str | None) -> Project:
    """A server that starts in an agent's worktree is that agent's, whichever checkout `folder` names."""
    project = Project.find(folder)
    with suppress(PawError):
        if folder and (own := Project.find()).key == project.key and own.agent_here():
            return own
    return project


def serve(project: Project, log_file: Path | None = None) -> None:
    """Until the client closes standard input."""
    handlers: list[logging.Handler] = [
        logging.StreamHandler(),
        *([logging.FileHandler(log_file, errors="replace")] if log_file else []),
    ]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    server = Server(project.config.mcp.name, version=paw.__version__, log_level=None, subscriptions=False)
    tools, foreground = offered(project), Foreground()
    for tool in tools:
        hints = ToolAnnotations(read_only_hint=tool.effect == "reads", destructive_hint=tool.effect == "destroys")
        server.add_tool(_handler(project, tool, foreground), annotations=hints, structured_output=False)
    logging.info("serving %d tools for %s", len(tools), project.here or project.root)
    # The client is an AI, even one that passes on none of its environment.
    os.environ["GIT_PAW_AGENT_MODE"] = "1"
    try:
        foreground.attend(server.run)
    finally:
        del os.environ["GIT_PAW_AGENT_MODE"]  # or a failure would be printed as JSON, on the client's stream


def offered(project: Project) -> list[Tool]:
    modules = [
        coordination,
        messages,
        documents,
        code,
        lifecycle,
        integration,
        *([governance] if project.governed else []),
    ]
    tools = [value for module in modules for value in vars(module).values() if isinstance(value, Tool)]
    try:
        _require_owner(project)
    except Forbidden:
        return [tool for tool in tools if not tool.owner_only]
    return tools


def _require_owner(project: Project) -> None:
    caller.require_owner(project, "use this tool")
    if project.here not in (None, project.root):
        raise Forbidden("this tool runs only in the main checkout")


def _handler(served: Project, tool: Tool, foreground: Foreground) -> Callable[..., Any]:
    name = tool.run.__name__

    def answer(arguments: dict[str, Any]) -> CallToolResult:
        project = Project(served.common, served.root, served.here)  # so that it has today's config
        logging.info("call %s", name)
        try:
            if tool.owner_only:
                _require_owner(project)
            work = partial(tool.run, project, **arguments)
            gated = tool.runs_gates and not arguments.get("dry_run")
            document = jsonable(foreground.call(work) if gated else work())
        except (PawError, OSError, ValueError) as error:  # the last is for a NUL in an argument
            raise ToolError(_unicode(str(error))) from error
        text = _unicode(json.dumps(document, ensure_ascii=False, default=str))
        return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=json.loads(text))

    async def handle(**arguments: Any) -> CallToolResult:
        # The default limiter also serves the transport, which a few dozen long polls would starve.
        # A change is seen through even if the client gives up on it.
        return await anyio.to_thread.run_sync(
            partial(answer, arguments),
            abandon_on_cancel=tool.effect == "reads",
            limiter=anyio.CapacityLimiter(math.inf),
        )

    parameters = list(inspect.signature(tool.run).parameters.values())[1:]
    handle.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    handle.__name__, handle.__doc__ = name, " ".join((tool.run.__doc__ or "").split())
    return handle


def _unicode(text: str) -> str:
    """File names may hold bytes that JSON cannot carry."""
    return text.encode(errors="replace").decode()
