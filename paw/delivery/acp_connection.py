"""A connection to a CLI that speaks the Agent Client Protocol (ACP) on its standard input and output."""

import asyncio
import logging
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import acp
from acp.connection import StreamDirection, StreamEvent
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES, ClientSideConnection

from paw.ai_clis.transcripts.records import Record, get
from paw.system.run import kill_group, started

EXIT_SECONDS = 2  # that a CLI gets to save its conversation and go
OnUpdate = Callable[[Record], None]
OnStray = Callable[[bytes], None]


class Running(NamedTuple):
    connection: ClientSideConnection
    exited: asyncio.Future[int]  # its exit status


@asynccontextmanager
async def running(
    argv: Sequence[str], cwd: Path, client: Any, on_update: OnUpdate, on_stray: OnStray
) -> AsyncIterator[Running]:
    """Start the CLI, and end it with the block. `client` serves its requests, and `on_stray` gets its stderr."""

    def observe(event: StreamEvent) -> None:
        # Updates are read as they came: the SDK would drop one with any field that it does not expect.
        if event.direction == StreamDirection.INCOMING and event.message.get("method") == "session/update":
            on_update(get(dict, event.message, "params", "update"))

    logging.getLogger("acp").setLevel(logging.CRITICAL)  # it would log a traceback for each such update
    # In a session of its own the CLI has no terminal, so it cannot take the keys that answer its requests.
    with started(argv, cwd=cwd, stdin=subprocess.PIPE, group=True) as process:
        assert process.stdin and process.stdout and process.stderr
        writer = await _writer(process.stdin)
        connection = acp.connect_to_agent(client, writer, await _reader(process.stdout), observers=[observe])
        exited = asyncio.create_task(_exit_status(process, await _reader(process.stderr), on_stray))
        try:
            yield Running(connection, exited)
        finally:
            with suppress(ConnectionError):
                await connection.close()
            writer.close()
            kill_group(process.pid, signal.SIGTERM)
            await asyncio.wait([exited], timeout=EXIT_SECONDS)
            kill_group(process.pid)


async def readable(descriptor: int) -> None:
    """Wait until there is something to read, while the connection goes on."""
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


async def _exit_status(process: "subprocess.Popen[bytes]", errors: asyncio.StreamReader, on_stray: OnStray) -> int:
    """Wait for the CLI to exit, and a moment more for its last words. A child of its may hold the pipe open."""
    reading = asyncio.create_task(_pass_lines(errors, on_stray))
    status = await asyncio.to_thread(process.wait)
    await asyncio.wait([reading], timeout=1)
    return status


async def _pass_lines(reader: asyncio.StreamReader, on_line: OnStray) -> None:
    async for line in reader:
        on_line(line)


async def _reader(pipe: IO[bytes]) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    return reader


async def _writer(pipe: IO[bytes]) -> asyncio.StreamWriter:
    loop = asyncio.get_running_loop()
    protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
    transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
    return asyncio.StreamWriter(transport, protocol, None, loop)
