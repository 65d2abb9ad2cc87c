"""Draws docs/demo.svg from the demo's real screen, at the moment when the radar sees the collision."""

import io
import re
import shlex
import tempfile
from html import escape

from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.world import PAW, ROOT, World, alive, wait_for

COLUMNS, LINES = 130, 40
WIDTH, HEIGHT, MARGIN = 8.4, 17, 12  # of a cell, and around the screen
MOMENT = ("2/6", "1 conflict:", "conflicts with feat/shipping", "conflict-detector")
_COLOURS = "1b1e24 f0757f 98c379 e5c07b 61afef c678dd 56c8d8 d7dae0 7f8796"
BLACK, *BRIGHT, WHITE, GREY = (tuple(bytes.fromhex(colour)) for colour in _COLOURS.split())
THEME = TerminalTheme(BLACK, WHITE, [BLACK, *BRIGHT, WHITE], [GREY, *BRIGHT, WHITE])


def capture():
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder)
        try:
            world.tmux("new-session", "-d", "-x", COLUMNS, "-y", LINES, f"exec {shlex.join(PAW)} demo")
            demo, screens = int(world.tmux("display-message", "-p", "#{pane_pid}")), [""]

            def arrived():
                screens.append(world.tmux("capture-pane", "-p", "-e", "-N"))
                text = Text.from_ansi(screens[-1]).plain
                return all(part in text for part in MOMENT) and screens[-1] == screens[-2]

            try:
                wait_for(arrived, 60, lambda: screens[-1])
            finally:
                world.tmux("send-keys", "q", code=None)
                wait_for(lambda: not alive(demo))
            return screens[-1]
        finally:
            world.close()


def drawn(screen):
    """Each run of characters is pinned to its cells, so that any monospaced font will do."""
    console, shapes = Console(file=io.StringIO()), []
    for row, line in enumerate(Text.from_ansi(screen).split("\n")):
        column, top = 0, MARGIN + row * HEIGHT
        for text, style, _ in line.render(console):
            ink, paper = THEME.foreground_color, THEME.background_color
            ink = style.color.get_truecolor(THEME) if style and style.color else ink
            paper = style.bgcolor.get_truecolor(THEME, False) if style and style.bgcolor else paper
            ink, paper = (paper, ink) if style and style.reverse else (ink, paper)
            if paper != THEME.background_color:
                box = f'x="{MARGIN + column * WIDTH:.1f}" y="{top}" width="{cell_len(text) * WIDTH:.1f}"'
                shapes.append(f'<rect {box} height="{HEIGHT}" fill="{paper.hex}"/>')
            for run in re.finditer(r"[!-~]+(?: [!-~]+)*|(\S)\1*", text):
                left, length = (MARGIN + (column + cell_len(text[: run.start()])) * WIDTH, cell_len(run[0]) * WIDTH)
                look = f'fill="{ink.hex}"' + ' font-weight="bold"' * bool(style and style.bold)
                place = f'x="{left:.1f}" y="{top + 13}" textLength="{length:.1f}"'
                shapes.append(f"<text {place} {look}>{escape(run[0])}</text>")
            column += cell_len(text)
    width, height = COLUMNS * WIDTH + 2 * MARGIN, LINES * HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" font-size="14" '
            'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
            "<title>git paw demo: the radar sees two agents collide before either has committed</title>",
            f'<rect width="100%" height="100%" rx="8" fill="{THEME.background_color.hex}"/>',
            *shapes,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    (ROOT / "docs/demo.svg").write_text(drawn(capture()), encoding="utf-8")
