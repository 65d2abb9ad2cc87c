"""Standard input and output. The SDK would drop the calls under way when the input ends, as it does in a pipe."""

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCRequest, JSONRPCResponse

PARTING_SECONDS = 3  # that those calls get to finish


class Server(MCPServer):
    async def run_stdio_async(self) -> None:
        unanswered: dict[object, anyio.Event] = {}
        put_request, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
        replies, take_reply = anyio.create_memory_object_stream[SessionMessage]()

        async def listen() -> None:
            async with put_request, incoming:
                async for item in incoming:
                    if isinstance(item, SessionMessage) and isinstance(item.message, JSONRPCRequest):
                        unanswered.setdefault(item.message.id, anyio.Event())
                    await put_request.send(item)
                with anyio.move_on_after(PARTING_SECONDS):
                    for answered in list(unanswered.values()):
                        await answered.wait()

        async def speak() -> None:
            async with take_reply, outgoing:
                async for item in take_reply:
                    await outgoing.send(item)
                    if isinstance(item.message, JSONRPCResponse | JSONRPCError) and item.message.id in unanswered:
                        unanswered.pop(item.message.id).set()

        async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as group, replies:
            group.start_soon(listen)
            group.start_soon(speak)
            await self._lowlevel_server.run(requests, replies, self._lowlevel_server.create_initialization_options())
