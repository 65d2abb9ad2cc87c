"""Serves this repository to an MCP client, or manages the agents' own MCP servers.

With no verb it speaks MCP on standard input and output until the client closes them.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from paw.cli import mcp_commands, options
from paw.system.run import unwind_on_signals


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--repo", metavar="PATH", help="the repository to serve (default: this folder's)")
    parser.add_argument("--log-file", metavar="FILE", type=Path, help="also write diagnostics to this file")
    mcp_commands.configure(options.verbs(parser, required=False))


def run(args: Namespace) -> None:
    from paw.mcp import server

    unwind_on_signals()
    server.serve(server.project_for(args.repo), args.log_file)
