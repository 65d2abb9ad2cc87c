"""The first program inside bubblewrap. It shuts the ways out that no mount covers, and becomes the command.

    python -I -S seal.py COPY... -- COMMAND...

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
_IO_URING_SETUP, _LANDLOCK_CREATE, _LANDLOCK_RESTRICT, _X32 = 425, 444, 446, 0x40000000
_TIOCSTI, _TIOCLINUX, _AF_UNIX, _AF_VSOCK = 0x5412, 0x541C, 1, 40
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _REFUSE = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x50001)  # with EPERM


def hide_abstract_sockets(libc: ctypes.CDLL) -> bool:
    """X11 and D-Bus may listen on sockets that have no path. From Linux 6.12, Landlock shuts those out."""
    ruleset = libc.syscall(_LANDLOCK_CREATE, struct.pack("QQQ", 0, 0, 1), ctypes.c_size_t(24), 0)
    return bool(ruleset >= 0 and libc.syscall(_LANDLOCK_RESTRICT, ruleset, 0) == 0)


def refuse_calls(libc: ctypes.CDLL, unix_sockets: bool) -> None:
    """Typing into the terminal, the user's kernel keyring, and sockets that no namespace holds back."""
    architecture, ioctl, socket, keyctl = _CALLS[os.uname().machine]
    program = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), _REFUSE]
    program += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _REFUSE]
    for call in (keyctl, _IO_URING_SETUP):  # io_uring opens sockets without calling socket
        program += [(_IF_EQUAL, 0, 1, call), _REFUSE]
    for call, argument, values in (
        (ioctl, _SECOND_ARGUMENT, [_TIOCSTI, _TIOCLINUX]),
        (socket, _FIRST_ARGUMENT, [_AF_VSOCK] if unix_sockets else [_AF_VSOCK, _AF_UNIX]),
    ):
        tests = [step for value in values for step in ((_IF_EQUAL, 0, 1, value), _REFUSE)]
        program += [(_IF_EQUAL, 0, len(tests) + 2, call), (_LOAD, 0, 0, argument), *tests, _ALLOW]
    program.append(_ALLOW)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    if libc.prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(program), ctypes.addressof(code))):  # seccomp
        raise OSError(ctypes.get_errno(), "the kernel takes no seccomp filter")


def main(words: list[str]) -> None:
    copies, command = words[: words.index("--")], words[words.index("--") + 1 :]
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
