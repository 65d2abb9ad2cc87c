"""The broker runs each module here in a thread of its own, by calling `run(project)`.

A loop that returns has nothing to do in this session. One that raises is logged and started again.
"""
