"""Speaking to a world's broker."""

import http.client
import json
from urllib.parse import urlsplit

import psutil

from tests.world import wait_for


class Client:
    def __init__(self, url):
        self.url, self.parts = url, urlsplit(url)

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.parts.hostname, self.parts.port, timeout=70)
        try:
            connection.request(method, self.parts.path + path, body, headers or {})
            reply = connection.getresponse()
            text = reply.read()
        finally:
            connection.close()
        return reply.status, json.loads(text) if text.startswith(b"{") else text

    def get(self, path):
        status, document = self.request("GET", path)
        assert status == 200, document
        return document

    def post(self, message, path="/publish"):
        return self.request("POST", path, json.dumps(message), {"Content-Type": "application/json"})

    def publish(self, kind, agent_id, **payload):
        payload = {"from" if name == "sender" else name: value for name, value in payload.items()}
        return self.post({"type": f"agent.{kind}", "agent_id": agent_id, "payload": payload})[0]

    def log(self, kind=None):
        entries, since = [], 0
        while page := self.get(f"/log?since={since}")["entries"]:
            entries, since = entries + page, page[-1]["seq"]
        return [entry for entry in entries if kind in (None, entry["message"]["type"])]

    def is_up(self):
        try:
            return self.request("GET", "/status")[0] == 200
        except (OSError, http.client.HTTPException):
            return False


def owner(world):
    return Client(world.paw("broker", "url").stdout.strip())


def worker(world, tree):
    return Client(world.launches(tree)[0]["env"]["GIT_PAW_BROKER_URL"])


def broker_process(world):
    shell = world.tmux("list-panes", "-a", "-f", "#{==:#{@paw_part},broker}", "-F", "#{pane_pid}")
    return wait_for(psutil.Process(int(shell)).children)[0]
