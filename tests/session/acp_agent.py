"""A small CLI that speaks the Agent Client Protocol, and does what the last two words of each prompt say.

It records each prompt in ~/prompts, with the id of its conversation. With ~/forgetful it cannot resume one.
"""

import json
import os
import sys
from pathlib import Path

HOME = Path.home()
OPTIONS = [
    {"optionId": "forever", "name": "Yes", "kind": "allow_always"},
    {"optionId": "once", "name": "Go on", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, kind, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def say(session, text):
    update(session, "agent_message_chunk", content={"type": "text", "text": text})


def is_allowed(session, name):
    update(session, "tool_call", toolCallId=name, title="Harmless", rawInput={"command": f"touch {name}"})
    request = {"sessionId": session, "toolCall": {"toolCallId": name}, "options": OPTIONS}
    send(id=name, method="session/request_permission", params=request)
    update(session, "tool_call", toolCallId="other", title="Meanwhile", status="completed")
    answer = json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"]
    with open(HOME / "answers", "a") as answers:
        print(answer, file=answers)
    return answer != "no"


def turn(session, text):
    with open(HOME / "prompts", "a") as prompts:
        print(json.dumps([session, text]), file=prompts)
    verb, name = text.split()[-2:]
    if verb == "ask" and not is_allowed(session, name):
        return {"result": {"stopReason": "end_turn"}}
    if verb in ("ask", "write", "crash", "fail"):
        Path(name).write_text("made\n")
    if verb == "crash":
        sys.exit("out of memory")
    if verb == "fail":
        return {"error": {"code": -32603, "message": "Internal error", "data": {"details": "429 quota exceeded"}}}
    update(session, "something_new")
    update(session, "usage_update", used=1, size=2, cost={"amount": 0.25, "currency": "USD"})
    say(session, "Wrote \x1b[2J")
    say(session, name)
    return {"result": {"stopReason": "end_turn"}}


def reply(method, params):
    if method == "initialize":
        can_load = not (HOME / "forgetful").exists()
        return {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": can_load}}}
    if method == "session/new" and (HOME / "logged-out").exists():
        return {"error": {"code": -32000, "message": "Authentication required"}}
    if method == "session/new":
        return {"result": {"sessionId": f"s-{os.getpid()}"}}
    if method == "session/load":
        say(params["sessionId"], "Said long ago\n")
        return {"result": {}}
    return turn(params["sessionId"], params["prompt"][0]["text"])


if __name__ == "__main__":
    assert sys.argv[1:] == ["--acp"]
    while line := sys.stdin.readline():
        request = json.loads(line)
        send(id=request["id"], **reply(request["method"], request["params"]))
