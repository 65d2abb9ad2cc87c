"""The first program inside bubblewrap. It shuts the ways out that no mount covers, and becomes the command.

    python -I -S seccomp.py COPY... -- COMMAND...

It imports nothing of git-paw, which is not in the sandbox.
"""

import ctypes
import os
import signal
import struct
import sys

ORIGINALS = "/run/git-paw"  # where the Nth file to copy is mounted
# For each processor: its audit number, and its numbers for ioctl, socket and keyctl.
_CALLS = {"x86_64": (0xC000003E, 16, 41, 250), "aarch64": (0xC00000B7, 29, 198, 219)}
# System calls that have the same number everywhere.
_IO_URING_SETUP = 425
_LANDLOCK_CREATE = 444
_LANDLOCK_RESTRICT = 446
_X32 = 0x40000000  # the calls of the x32 ABI start here
# Arguments of ioctl, socket and prctl.
_TIOCSTI = 0x5412
_TIOCLINUX = 0x541C
_AF_UNIX = 1
_AF_VSOCK = 40
_PR_SET_SECCOMP = 22
_SECCOMP_MODE_FILTER = 2
# A filter's step is an operation, how many steps to skip if its test holds, how many if not, and a value.
Step = tuple[int, int, int, int]
_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_REFUSE = (_RETURN, 0, 0, 0x50001)  # with EPERM
# Where a filter finds the facts of a call.
_NUMBER = 0
_ARCHITECTURE = 4
_FIRST_ARGUMENT = 16
_SECOND_ARGUMENT = 24


def hide_abstract_sockets(libc: ctypes.CDLL) -> bool:
    """Shut out sockets that have no path, as X11's and D-Bus's may. Say whether Landlock could, as from Linux 6.12."""
    ruleset = libc.syscall(_LANDLOCK_CREATE, struct.pack("QQQ", 0, 0, 1), ctypes.c_size_t(24), 0)
    return bool(ruleset >= 0 and libc.syscall(_LANDLOCK_RESTRICT, ruleset, 0) == 0)


def refuse_calls(libc: ctypes.CDLL, unix_sockets: bool) -> None:
    """Refuse typing into the terminal, the user's kernel keyring, and sockets that no namespace holds back."""
    steps = _filter(unix_sockets)
    packed = b"".join(struct.pack("HBBI", *step) for step in steps)
    code = ctypes.create_string_buffer(packed)
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    if libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), program):
        raise OSError(ctypes.get_errno(), "the kernel takes no seccomp filter")


def _filter(unix_sockets: bool) -> list[Step]:
    architecture, ioctl, socket, keyctl = _CALLS[os.uname().machine]
    families = [_AF_VSOCK]
    if not unix_sockets:
        families.append(_AF_UNIX)
    return [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, architecture),
        _REFUSE,
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32),
        _REFUSE,
        *_refuse_any([keyctl, _IO_URING_SETUP]),  # io_uring opens sockets without calling socket
        *_refuse_with_argument(ioctl, _SECOND_ARGUMENT, [_TIOCSTI, _TIOCLINUX]),
        *_refuse_with_argument(socket, _FIRST_ARGUMENT, families),
        _ALLOW,
    ]


def _refuse_any(values: list[int]) -> list[Step]:
    """Return the steps that refuse a call if what was last loaded is one of these values."""
    steps = []
    for value in values:
        steps += [(_IF_EQUAL, 0, 1, value), _REFUSE]
    return steps


def _refuse_with_argument(call: int, argument: int, values: list[int]) -> list[Step]:
    """Return the steps that decide about one call by an argument, and that any other call skips."""
    steps = [(_LOAD, 0, 0, argument), *_refuse_any(values), _ALLOW]
    return [(_IF_EQUAL, 0, len(steps), call), *steps]


def main(words: list[str]) -> None:
    divider = words.index("--")
    copies = words[:divider]
    command = words[divider + 1 :]
    for number, path in enumerate(copies):
        with open(f"{ORIGINALS}/{number}", "rb") as original, open(path, "wb") as copy:
            copy.write(original.read())
    libc = ctypes.CDLL(None, use_errno=True)
    refuse_calls(libc, unix_sockets=hide_abstract_sockets(libc))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"git-paw: cannot run {command[0]} in the sandbox: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(sys.argv[1:])
