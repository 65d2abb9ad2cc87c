"""Every program that git-paw runs starts here, with a deadline and an error that names it."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, NoReturn, TypeVar

from paw.errors import PawError

Argv = Sequence[str | Path]
Env = Mapping[str, str]
Item = TypeVar("Item")
Value = TypeVar("Value")


class Result(NamedTuple):
    code: int
    out: str
    err: str


class TimedOut(PawError):
    """A program outlived its deadline and was killed."""


@contextmanager
def started(
    argv: Argv,
    *,
    cwd: Path | str | None = None,
    env: Env | None = None,
    stdin: int | None = subprocess.DEVNULL,
    stdout: int | IO[bytes] | None = subprocess.PIPE,
    stderr: int | IO[bytes] | None = subprocess.PIPE,
    group: bool = False,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program, and kill it if the block fails; with `group`, along with all that it started."""
    try:
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=group
        )
    except FileNotFoundError as error:
        if error.filename != argv[0]:
            raise PawError(f"the folder {cwd} does not exist") from error
        raise PawError(f"{argv[0]} was not found on PATH; install it and try again") from error
    with process:
        try:
            yield process
        except BaseException as error:
            if group:
                kill_group(process.pid)
            else:
                process.kill()
            if isinstance(error, subprocess.TimeoutExpired):
                raise TimedOut(f"{_name(argv)} did not finish within {error.timeout:g} s") from error
            raise


def kill_group(leader: int, number: int = signal.SIGKILL) -> None:
    """Signal what is left of a process group. macOS answers EPERM when that is nothing but zombies."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def unwind_on_signals() -> None:
    """Make SIGTERM and SIGHUP raise, so that `started` gets to kill programs that have a session of their own."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def run(
    argv: Argv,
    *,
    cwd: Path | str | None = None,
    env: Env | None = None,
    input: str | None = None,
    timeout: float = 60,
    check: bool = True,
) -> Result:
    """Run a program to its end. Text crosses as file names do, so odd bytes survive the round trip."""
    stdin = subprocess.PIPE if input else subprocess.DEVNULL
    with started(argv, cwd=cwd, env=env, stdin=stdin) as process:
        out, err = process.communicate(os.fsencode(input or ""), timeout)
    result = Result(process.returncode, os.fsdecode(out), os.fsdecode(err))
    if check and result.code:
        printed = (result.err or result.out).strip()
        reason = printed or f"exit {result.code}"
        raise PawError(f"{_name(argv)} failed: {reason}")
    return result


@contextmanager
def exchange(argv: Argv, request: str, *, cwd: Path | str, env: Env, timeout: float = 60) -> Iterator[IO[bytes]]:
    """Write to a server that stops when its input ends, and keep that open while the block reads the output."""
    import threading

    with started(argv, cwd=cwd, env=env, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, group=True) as process:
        assert process.stdin and process.stdout
        deadline = threading.Timer(timeout, kill_group, [process.pid])
        deadline.daemon = True
        deadline.start()
        try:
            process.stdin.write(request.encode())
            process.stdin.flush()
            yield process.stdout
            process.communicate()
        finally:
            deadline.cancel()


def run_logged(
    argv: Argv,
    log: IO[bytes],
    *,
    cwd: Path | str,
    env: Env | None = None,
    timeout: float,
    errors: IO[bytes] | None = None,
) -> int:
    """Run a user's command with its output in files, which a daemon that it leaves behind cannot hold up."""
    with started(argv, cwd=cwd, env=env, stdout=log, stderr=errors or log, group=True) as process:
        return process.wait(timeout)


def run_attended(argv: Argv, *, cwd: Path | None = None, env: Env | None = None, input: bytes | None = None) -> int:
    """Give the terminal to a program, such as a pager, for as long as the person wants."""
    stdin = None if input is None else subprocess.PIPE
    with started(argv, cwd=cwd, env=env, stdin=stdin, stdout=None, stderr=None) as process:
        process.communicate(input)
    return process.returncode


def detach(argv: Argv, *, cwd: Path | str = "/", env: Env | None = None) -> None:
    """Start a program that outlives this one."""
    run(["/bin/sh", "-c", 'trap "" HUP INT; "$@" </dev/null >/dev/null 2>&1 &', "sh", *argv], cwd=cwd, env=env)


def replace_process(argv: Sequence[str], env: Env) -> NoReturn:
    """Become another program."""
    sys.stdout.flush()
    os.execvpe(argv[0], list(argv), env)


def own_command() -> list[str]:
    """Return how to run this very git-paw again, even after the installed file has been replaced."""
    if sys.flags.no_site:
        return [sys.executable, "-I", "-S", os.path.abspath(sys.argv[0])]
    return [sys.executable, "-P", "-m", "paw"]


def which(program: str, path: str | None = None) -> str | None:
    """Return the absolute path of a program, if it is installed."""
    import shutil

    found = shutil.which(os.path.expanduser(program), path=path)
    return found and os.path.abspath(found)


def parallel_map(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """Call a function that mostly waits on programs for each item, several at once, and return the results in order.

    Every item gets its turn, and then the first failure is raised. Unlike those of concurrent.futures, these
    threads do not hold up an exit after Ctrl-C.
    """
    import threading

    waiting = list(reversed(range(len(items))))
    results: dict[int, Value] = {}
    failures: list[Exception] = []

    def work() -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = function(items[index])
            except Exception as failure:
                failures.append(failure)

    count = min(len(items), (os.cpu_count() or 1) + 4)  # as many as concurrent.futures would use
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def in_parallel(jobs: Sequence[Callable[[], object]]) -> None:
    """Run different jobs at once, as `parallel_map` runs one."""
    parallel_map(lambda job: job(), jobs)


def in_background(job: Callable[[], Value]) -> Callable[[], Value]:
    """Start a job that mostly waits on a program. Return a function that waits for its result, or raises its error."""
    import threading

    results: list[Value] = []
    failures: list[Exception] = []

    def work() -> None:
        try:
            results.append(job())
        except Exception as failure:
            failures.append(failure)

    def result() -> Value:
        thread.join()
        if failures:
            raise failures[0]
        return results[0]

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return result


def _name(argv: Argv) -> str:
    """Name a command for an error, by its program and its first plain word, as in `git fetch`."""
    program = os.path.basename(argv[0])
    for word in map(str, argv[1:]):
        if word[:1].isalpha() and "=" not in word:
            return f"{program} {word[:60]}".strip()
    return program
