"""The network between a test's machines: relays that delay every byte, since not every kernel has netem.

`network.py serve SECONDS FROM TO…` relays each FROM to its TO; an address is a loopback port or a Unix socket.
`network.py connect SOCKET` is ssh's ProxyCommand. It hands ssh the connection, and ends.
"""

import queue
import socket
import sys
import threading
import time
from contextlib import suppress


def new_socket(address):
    if not address.isdecimal():
        return socket.socket(socket.AF_UNIX), address
    made = socket.socket()
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return made, ("127.0.0.1", int(address))


def in_background(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def carry(source, sink, seconds):
    under_way = queue.SimpleQueue()

    def take():
        with suppress(OSError):
            while data := source.recv(1 << 18):
                under_way.put((time.monotonic() + seconds, data))
                if source.family == socket.AF_INET:  # or sshd would wait for this relay's own acknowledgement
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        under_way.put(None)

    in_background(take)
    with suppress(OSError):
        for due, data in iter(under_way.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def join(client, target, seconds):
    server, address = new_socket(target)
    with client, server, suppress(OSError):
        server.connect(address)
        outward = in_background(carry, client, server, seconds)
        carry(server, client, seconds)
        outward.join()


def relay(source, target, seconds):
    listener, address = new_socket(source)
    listener.bind(address)
    listener.listen()
    while True:
        client, _ = listener.accept()
        in_background(join, client, target, seconds)


def main(verb, *words):
    if verb == "connect":
        connection, address = new_socket(words[0])
        connection.connect(address)
        socket.send_fds(socket.socket(fileno=1), [b"\0"], [connection.fileno()])
        return
    for source, target in zip(words[1::2], words[2::2], strict=True):
        in_background(relay, source, target, float(words[0]))
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
