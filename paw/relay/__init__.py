"""The two processes at the ends of a link: `hub.py` on the person's machine, and `worker.py` on the host."""
