"""A stand-in AI CLI that shows the dialog in its worktree's file `dialog`, and writes the keys it gets to `keys`."""

import os
import select
import tty
from pathlib import Path

tty.setraw(0)
dialog = Path("dialog")
shown = None
while True:
    text = dialog.read_text() if dialog.exists() else "dummy is ready\n> "
    if text != shown:
        shown = text
        os.write(1, ("\x1b[2J\x1b[H" + text.replace("\n", "\r\n")).encode())
    if select.select([0], [], [], 0.05)[0]:
        with open("keys", "ab") as keys:
            keys.write(os.read(0, 100))
        dialog.unlink(missing_ok=True)
