"""A scripted model server on loopback, which remembers what every CLI sent it.

Replies come from the directives in the conversation (see steps.py), or from a callback:

    model.script = lambda request: say("No.") if "deploy" in request.last else None  # None: directives

A conversation is named by any text that only it holds. Make one up: system prompts hold most plain words.

    model.wait("task-a")                 # the latest request holding that text, once there is one
    model.wait_done("task-a", "hello")   # ... holding both, once its turn has been answered to the end
    model.count("hello", "task-a")       # times "hello" occurs in that conversation's latest request
    model.wait_held("x"); model.release("x")
    model.usage("task-a")                # the tokens reported to that conversation
    model.requests                       # every Request, oldest first

Requests that a CLI makes for itself (titles, summaries) are kept apart, in `model.side_requests`.
"""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.agents.apis import ROUTES, Call, Usage
from tests.agents.steps import Step, pending, say
from tests.world import wait_for


@dataclass
class Request:
    api: str  # anthropic, openai or gemini
    body: dict  # as sent
    messages: list  # of apis.Message, the system text first
    tools: list  # the names of the tools on offer
    step: Step | None = None  # the reply, once it is sent
    usage: Usage | None = None  # what the reply reported; None for an error

    @property
    def text(self):
        """All that the model was told: system text, user messages and tool results, without its own words."""
        return "\n".join(text for role, text in self.messages if role not in ("assistant", "call"))

    @property
    def last(self):
        """What the model was told since it last spoke."""
        fresh = itertools.takewhile(lambda m: m.role not in ("assistant", "call"), reversed(self.messages[1:]))
        return "\n".join(reversed([message.text for message in fresh]))

    @property
    def results(self):
        """The output of each tool call so far."""
        return [text for role, text in self.messages if role == "result"]


class Model:
    def __init__(self):
        self.requests, self.side_requests = [], []
        self.script = None
        self._serials = itertools.count(1)
        self._held, self._released = set(), set()
        self._change = threading.Condition()
        self._closed = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def matching(self, *texts):
        return [request for request in self.requests if all(text in request.text for text in texts)]

    def latest(self, *texts):
        """The newest request holding all these texts, or None."""
        return next(reversed(self.matching(*texts)), None)

    def wait(self, *texts, timeout=60):
        return wait_for(lambda: self.latest(*texts), timeout, lambda: self.describe(texts))

    def wait_done(self, *texts, timeout=60):
        def ended():
            request = self.latest(*texts)
            return request if request and request.step and request.step.verb in ("say", "fail") else None

        return wait_for(ended, timeout, lambda: self.describe(texts))

    def count(self, text, conversation=""):
        request = self.latest(conversation)
        assert request, self.describe([conversation])
        return request.text.count(text)

    def usage(self, *texts):
        reported = [request.usage for request in self.matching(*texts) if request.usage]
        return Usage(*map(sum, zip(*reported, strict=True)))

    def wait_held(self, name="hold", timeout=60):
        wait_for(lambda: name in self._held, timeout, lambda: self.describe([f"hold {name}"]))

    def release(self, name="hold"):
        """Let every hold of this name pass, now and later."""
        with self._change:
            self._released.add(name)
            self._change.notify_all()

    def describe(self, wanted):
        lines = [f"  {request.api}: {request.last[-300:]!r} -> {request.step}" for request in self.requests[-8:]]
        return "\n".join([f"wanted {list(wanted)} among {len(self.requests)} requests, ending:", *lines])

    def close(self):
        with self._change:
            self._closed = True
            self._change.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, api, body):
        """Return the HTTP status and the events of the reply."""
        request = Request(api.name, body, list(api.messages(body)), api.tools(body))
        if not request.tools or api.has_schema(body):
            self.side_requests.append(request)
            step = say('{"title":"Scripted"}')
        else:
            self.requests.append(request)
            step = self._choose(request)
        if step.verb == "fail":
            request.step = step
            status = int(step.args[0])
            return status, [{"type": "error", "error": error_for(status, api)}]
        serial = next(self._serials)  # no two replies cost the same, so a miscount cannot cancel out
        request.usage = Usage(100 + serial, 20 + serial, 40 + serial, 10 + serial if api.writes_cache else 0)
        request.step = step
        return 200, api.events(reply_to(step, api, request.tools), request.usage, f"{serial:04}", body)

    def _choose(self, request):
        scripted = self.script and self.script(request)
        for step in [*filter(None, [scripted]), *pending(request.messages)]:
            if step.verb != "hold":
                return step
            self._hold(*step.args)
        return say("Done.")

    def _hold(self, name):
        with self._change:
            self._held.add(name)
            self._change.wait_for(lambda: self._closed or name in self._released)


def error_for(status, api):
    """Build the error that this API sends with that status. A 429 is the account's usage limit."""
    if status == 529:
        return {"type": "overloaded_error", "code": status, "message": "Overloaded"}
    if status == 429 and api.name == "openai":
        return {"type": "usage_limit_reached", "plan_type": "plus", "message": "The usage limit has been reached"}
    if status == 429:
        return {"type": "rate_limit_error", "code": status, "message": "This request would exceed your account's limit"}
    return {"type": "invalid_request_error", "code": status, "message": "Scripted failure"}


def reply_to(step, api, tools):
    match step.verb:
        case "write":
            return api.write(*step.args, tools)
        case "shell" | "escalate":
            return api.shell(*step.args, step.verb == "escalate", tools)
        case "tool":
            return Call(step.args[0], json.loads(step.args[1]))
    return step.args[0]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = urlsplit(self.path).path
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = next((api for ending, api in ROUTES.items() if path.endswith(ending)), None)
        if not api:
            self.send_error(404)
            return
        body = json.loads(sent)
        status, events = self.server.model.answer(api, body)
        if status == 200 and not path.endswith(":generateContent"):
            kind, reply = "text/event-stream", "".join(map(frame, events))
        else:
            kind, reply = "application/json", json.dumps(events[0])
        with suppress(ConnectionError):  # the CLI was interrupted or killed while it waited
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(reply.encode())

    def log_message(self, *args):
        pass


def frame(event):
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
