"""Lets the dashboard's pane fill its window while it has more to show than a few lines can hold."""

from paw.system.tmux import Tmux


class Zoom:
    def __init__(self) -> None:
        self.wanted = False
        self._ours = False  # a zoom that the person made is theirs to end

    def set(self, wanted: bool) -> None:
        if wanted == self.wanted:
            return
        self.wanted = wanted
        tmux = Tmux()
        pane = tmux.own_pane()
        if not pane:
            return
        is_zoomed = tmux.run("display-message", "-p", "-t", pane, "#{window_zoomed_flag}").out.strip() == "1"
        toggles = not is_zoomed if wanted else is_zoomed and self._ours
        self._ours = wanted and toggles
        if toggles:
            tmux.run("resize-pane", "-Z", "-t", pane)
