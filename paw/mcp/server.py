"""Serves the tools on standard input and output, with calls running side by side."""

import inspect
import json
import logging
import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Union, get_args, get_origin

import anyio
import anyio.from_thread
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

import paw
from paw.errors import PawError
from paw.mcp.foreground import Foreground
from paw.mcp.tools import GOVERNANCE_TOOLS, TOOLS, Tool
from paw.mcp.transport import Server
from paw.ops import authority, callers
from paw.ops.operation import AGENT_TYPES, Between
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.text import jsonable


def project_for(folder: str | None) -> Project:
    """Find what to serve. A server that starts in an agent's worktree is that agent's, whatever `folder` names."""
    project = Project.find(folder)
    if not folder:
        return project
    try:
        own = Project.find()
    except PawError:
        return project
    if own.key == project.key and own.agent_here():
        return own
    return project


def serve(project: Project, log_file: Path | None = None) -> None:
    """Answer calls until the client closes standard input."""
    _start_logging(log_file)
    server = Server(project.config.mcp.name, version=paw.__version__, log_level=None, subscriptions=False)
    foreground = Foreground()
    tools = offered(project, callers.of_mcp_client(project, project.here))
    for tool in tools:
        effect = tool.operation.effect
        hints = ToolAnnotations(read_only_hint=effect == "reads", destructive_hint=effect == "destroys")
        server.add_tool(_handler(project, tool, foreground), annotations=hints, structured_output=False)
    logging.info("serving %d tools for %s", len(tools), project.here or project.root)

    os.environ["GIT_PAW_AGENT_MODE"] = "1"  # so that CAWS's audit log takes the client for an AI
    try:
        foreground.attend(server.run)
    finally:
        del os.environ["GIT_PAW_AGENT_MODE"]  # or a failure would be printed as JSON, on the client's stream


def offered(project: Project, caller: Caller) -> list[Tool]:
    """List the tools that a client is shown."""
    tools = [*TOOLS, *GOVERNANCE_TOOLS] if project.governed else TOOLS
    return [tool for tool in tools if authority.is_offered(caller, tool.operation.who)]


def _start_logging(log_file: Path | None) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if log_file:
        handlers.append(logging.FileHandler(log_file, errors="replace"))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)


def _handler(served: Project, tool: Tool, foreground: Foreground) -> Callable[..., Any]:
    """Make the function from whose name, docstring and signature the SDK describes a tool."""

    async def handle(**arguments: Any) -> CallToolResult:
        # The default limiter also serves the transport, which a few dozen long polls would starve.
        # A change is seen through even if the client gives up on it.
        return await anyio.to_thread.run_sync(
            partial(_call, served, tool, foreground, arguments),
            abandon_on_cancel=tool.operation.effect == "reads",
            limiter=anyio.CapacityLimiter(math.inf),
        )

    handle.__name__ = tool.name
    handle.__doc__ = " ".join((tool.operation.function.__doc__ or "").split())
    handle.__signature__ = inspect.Signature(_parameters(tool))  # type: ignore[attr-defined]
    return handle


def _call(served: Project, tool: Tool, foreground: Foreground, arguments: dict[str, Any]) -> CallToolResult:
    logging.info("call %s", tool.name)
    try:
        project = Project(served.common, served.root, served.here)  # so that it has today's config
        caller = callers.of_mcp_client(project, served.here)
        if tool.runs_gates and not arguments.get("dry_run"):
            result = foreground.call(partial(tool.operation, project, caller, **arguments, progress=logging.info))
        else:
            result = tool.operation(project, caller._replace(hung_up=_stop_if_cancelled), **arguments)
    except (PawError, OSError, ValueError) as error:  # the last is for a NUL in an argument
        raise ToolError(_unicode(str(error))) from error
    text = _unicode(json.dumps(jsonable(tool.render(result)), ensure_ascii=False, default=str))
    return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=json.loads(text))


def _stop_if_cancelled() -> bool:
    anyio.from_thread.check_cancelled()
    return False


def _parameters(tool: Tool) -> list[inspect.Parameter]:
    """List an operation's parameters as a client gives them: those after the caller, and before any `*`."""
    _project, _caller, *own = inspect.signature(tool.operation.function).parameters.values()
    parameters = []
    for parameter in own:
        if parameter.kind is parameter.KEYWORD_ONLY:
            break
        kind = _json_type(parameter.annotation)
        if parameter.name in tool.aliases:
            kind = Annotated[kind, Field(validation_alias=tool.aliases[parameter.name])]
        parameters.append(parameter.replace(annotation=kind))
    return parameters


def _json_type(kind: Any) -> Any:
    """Translate an annotation for pydantic: agents go by name, and a range becomes a constraint."""
    if kind in AGENT_TYPES:
        return AGENT_TYPES[kind]
    parts = get_args(kind)
    if get_origin(kind) is Annotated and isinstance(parts[1], Between):
        return Annotated[parts[0], Field(ge=parts[1].lowest, le=parts[1].highest)]
    if get_origin(kind) is Union and parts[1:] == (type(None),):
        return _json_type(parts[0]) | None
    return kind


def _unicode(text: str) -> str:
    """Replace the bytes of file names that JSON cannot carry."""
    return text.encode(errors="replace").decode()
