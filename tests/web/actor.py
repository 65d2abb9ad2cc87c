"""A stand-in for Claude Code. On its first prompt it follows the steps in `$DUMMY_RECORDS/<worktree>.json`."""

import json
import os
import subprocess
import sys
import time
import tty
from pathlib import Path

HELPER = ".git-paw/scripts/broker.sh"
RULE = "─" * 40
conversation = sys.argv[sys.argv.index("--session-id") + 1]
transcript = Path.home() / f".claude/projects/scripted/{conversation}.jsonl"
records = []


def show(text):
    os.write(1, ("\x1b[2J\x1b[H" + text.replace("\n", "\r\n")).encode())


def hook(verb, **fields):
    subprocess.run(["/bin/sh", os.environ["GIT_PAW_HOOK"], verb], input=json.dumps(fields), text=True, check=True)


def record(role, content):
    """Add to the transcript. Each record counts as many tokens as the conversation has characters by then."""
    number = len(records)
    usage = {"input_tokens": 20 * len(json.dumps(records)), "output_tokens": len(json.dumps(content))}
    message = {"id": f"{conversation}-{number}", "content": content, "usage": usage}
    records.append({"type": role, "uuid": f"r{number}", "parentUuid": number and f"r{number - 1}", "message": message})
    transcript.parent.mkdir(parents=True, exist_ok=True)
    with transcript.open("a") as file:
        file.write(json.dumps(records[-1]) + "\n")


def typed():
    show(f"{RULE}\n❯ \n{RULE}\n")
    data = b""
    while not data.endswith(b"\r") or data.count(b"\x1b[200~") > data.count(b"\x1b[201~"):
        data += os.read(0, 1 << 16) or sys.exit()
    return data.decode().replace("\x1b[200~", "").replace("\x1b[201~", "").strip()


def play(steps):
    reply = ""
    for verb, *given in steps:
        if verb == "say":
            [reply] = given
            record("assistant", [{"type": "text", "text": reply}])
        elif verb == "write":
            path = Path(given[0])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(given[1])
            record("assistant", [{"type": "tool_use", "name": "Edit", "input": {"file_path": given[0]}}])
        elif verb == "dialog":
            show(f"{RULE}\n Bash command\n   {given[0]}\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n Esc to cancel")
            hook("dialog", tool_name="Bash", tool_input={"command": given[0]})
            os.read(0, 1)
            show("Working… (esc to interrupt)")
        elif verb == "work on":
            time.sleep(3600)
        else:
            subprocess.run([HELPER, verb, *given], check=True, stdout=subprocess.DEVNULL)
    return reply


message = sys.stdin.read()  # the first prompt comes through a pipe
os.dup2(os.open("/dev/tty", os.O_RDONLY), 0)
tty.setraw(0)
os.write(1, b"\x1b[?2004h")
script = json.loads(Path(os.environ["DUMMY_RECORDS"], f"{Path.cwd().name}.json").read_text())
while True:
    record("user", message)
    hook("prompt")
    show("Working… (esc to interrupt)")
    hook("stop", last_assistant_message=play(script))
    script = []
    message = typed()
