"""The web page: a door, in a process of its own, on every repository of this machine."""
