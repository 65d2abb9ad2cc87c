"""Runs a helper script's call, whether it came by HTTP, through the spool or with no broker at all."""

import argparse
import logging
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from paw.delivery.spool import Call
from paw.errors import Forbidden, PawError, UsageError
from paw.mail import post
from paw.state.caller import Caller
from paw.state.project import Project

SCRIPTS = {"broker.sh": "broker", "sweep.sh": "sweep", "docs-fetch.sh": "docs_fetch", "hook.sh": "hook"}
# An exit status, as the HTTP status that `_paw_common.sh` turns back into it.
STATUSES = {0: 200, 1: 409, 2: 400, 3: 502, 5: 424, 6: 422}


class Failed(PawError):
    """A failure with an exit status of its own."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Context(NamedTuple):
    project: Project
    caller: Caller
    patience: float = post.MAX_WAIT_SECONDS  # how long the call may wait for news


class Reply(NamedTuple):
    exit_code: int
    text: str
    status: int


def answer(context: Context, call: Call) -> Reply:
    """Run a call. Whatever goes wrong becomes its reply."""
    caller = context.caller._replace(call_id=call.id)
    try:
        if call.script not in SCRIPTS:
            raise UsageError(f"there is no helper named {call.script!r}")
        module = import_module(f"paw.broker.verbs.{SCRIPTS[call.script]}")
        return Reply(0, module.handle(context._replace(caller=caller), call), 200)
    except _Help as wanted:
        return Reply(0, str(wanted), 200)
    except PawError as error:
        status = 403 if isinstance(error, Forbidden) else STATUSES[error.exit_code]
        return Reply(error.exit_code, f"{call.script}: {error}\n", status)
    except Exception as error:  # one call's failure must not hold up those behind it
        logging.exception("a call of %s failed", call.script)
        return Reply(1, f"{call.script}: the call failed: {error}\n", STATUSES[1])


class _Help(Exception):
    pass


class Parser(argparse.ArgumentParser):
    """Raises where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")

    def print_help(self, file: Any = None) -> NoReturn:
        raise _Help(self.format_help())
