"""Lets `remove` and `purge` take an agent again."""

from functools import partial

from paw.cli.commands import star

configure = star.configure
run = partial(star.run, starred=False)
