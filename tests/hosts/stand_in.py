"""A host that the test itself plays, so that it can say what no real one would."""

import os
import shlex
import socket
import sys
import threading
import time
from contextlib import suppress

from paw.errors import Unreachable
from paw.link import install, wire
from paw.link.channel import Channel, Lines
from paw.link.messages import Report, Said, Seen
from paw.link.outbox import Call, new_id
from paw.state.model import Activity, Launch

# The command prefix hands its standard input and output to the test, and lives until that hangs up.
_HAND_OVER = """
import socket, sys
line = socket.socket(socket.AF_UNIX)
line.connect(sys.argv[1])
socket.send_fds(line, [b"."], [0, 1])
line.recv(1)
"""


def seen(uid, **changes):
    usual = Seen(
        uid, "/there", "ready", "dummy", None, False, Launch("one"), Activity("idle"), "idle", True, None, Said(), {}
    )
    return usual._replace(**changes)


class _Calls(Lines):
    """Passes over the script that would start git-paw."""

    def read(self, patience):
        line = super().read(patience)
        return line if line is None or line.startswith((b'{"call"', b'{"reply"')) else b""


class StandIn:
    def __init__(self, hub):
        self.results = {}  # what each function that the hub runs here returns, by its name
        self.asked = []  # the hub's requests to run one
        self.uids = {}  # by branch
        self.connections = 0
        self.link = None
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"{hub.sockets}/stand-in")
        self._listener.listen()
        words = [sys.executable, "-IS", "-c", _HAND_OVER, self._listener.getsockname()]
        self.table = f'[hosts.box]\ncommand = ["{hub.program("reach-box", "exec " + shlex.join(words))}"]\n'
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def report(self, **fields):
        return self.link.call("report", wire.encode(Report(time.time(), list(self.uids.values()))._replace(**fields)))

    def ask(self, uid, operation, /, **arguments):
        return self.link.call("ask", wire.encode(Call(new_id(), uid, operation, arguments)))

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._converse, args=(self._listener.accept()[0],), daemon=True).start()

    def _converse(self, line):
        given, output = socket.recv_fds(line, 1, 2)[1]
        link = Channel(_Calls(given), output, self._serve, 60)
        with line, suppress(Unreachable, OSError):
            self.link = link
            os.write(output, f"{install.GREETING} null\n".encode())
            link.run()
        link.let_go()
        os.close(given)
        os.close(output)

    def _serve(self, method, argument):
        if method == "hello":
            self.link.silence = argument["silence"]
            self.connections += 1
            return []
        if method != "run":
            return []
        self.asked.append(argument)
        result = self.results.get(argument["function"])
        if argument["function"] == "converge_for_hub":
            agents = [order["agent"] for order in argument["arguments"]["sent"]["orders"]]
            self.uids |= {agent["branch"]: agent["uid"] for agent in agents}
            self.report(agents=[seen(agent["uid"]) for agent in agents])
            result = result or {"failures": {}, "notes": []}
        return {"result": wire.encode(result() if callable(result) else result), "progress": []}
