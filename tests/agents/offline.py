"""Keeps the real CLIs off the network: `offline.py COMMAND...` runs it with loopback and nothing else."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
# Where their kernel modules are loaded, these appear in every new namespace, down and unusable.
TUNNEL_STUBS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip6tnl0", "ip6gre0", "ip_vti0", "ip6_vti0"}


def is_offline():
    """Whether this process is in a namespace made here, holding only loopback."""
    devices = {name for _, name in socket.if_nameindex()} - TUNNEL_STUBS
    return devices == {"lo"} and os.environ.get("OFFLINE_NAMESPACE") == os.readlink("/proc/self/ns/net")


def go_offline():
    """Enter a new network namespace as the same user: `unshare -r` would show the CLIs a root."""
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        sys.exit(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.environ["OFFLINE_NAMESPACE"] = os.readlink("/proc/self/ns/net")


if __name__ == "__main__":
    go_offline()
    os.execvp(sys.argv[1], sys.argv[1:])
