"""A stand-in AI CLI that records its directory, arguments, environment and input.

Like a real one it reads the terminal raw, enables bracketed paste, and takes an Enter that follows
other input too closely as part of that input. DUMMY_DIALOG shows a trust menu first, and
DUMMY_START is a shell command to run at start-up.
"""

import codecs
import json
import os
import re
import sys
import time
import tty


def record(kind, **fields):
    name = os.path.basename(os.getcwd()) + ".jsonl"
    with open(os.path.join(os.environ["DUMMY_RECORDS"], name), "a") as file:
        file.write(json.dumps({"kind": kind, **fields}) + "\n")


def show(text):
    os.write(1, text.replace("\n", "\r\n").encode())


def dialog():
    show("Do you trust this folder?\n> 1. No, exit\n  2. Yes\n")
    key = os.read(0, 1)
    record("answer", text=key.decode())
    if key != b"2":
        sys.exit(1)


def converse():
    show("\x1b[?2004hdummy is ready\n> ")
    decoder = codecs.getincrementaldecoder("utf-8")()
    draft, pasting, last = "", False, 0.0
    while data := os.read(0, 1 << 20):
        for piece in filter(None, re.split(r"(\x1b\[20[01]~|\r)", decoder.decode(data))):
            if piece.startswith("\x1b[20"):
                pasting = piece == "\x1b[200~"
            elif piece != "\r" or pasting:
                draft += piece.replace("\r", "\n")
                show(piece.replace("\r", "\n")[:200])
            elif time.monotonic() - last > 0.15:
                record("input", text=draft)
                if draft == "/exit":
                    return
                draft = ""
                show("\nok\n> ")
            last = time.monotonic()


record("launch", cwd=os.getcwd(), args=sys.argv[1:], env=dict(os.environ), pid=os.getpid())
os.system(os.environ["DUMMY_START"]) if "DUMMY_START" in os.environ else None
tty.setraw(0)
if "DUMMY_DIALOG" in os.environ:
    dialog()
converse()
