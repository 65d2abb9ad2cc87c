"""Plays one of the demo's scripted agents, chosen by the pane's branch."""

import os
from argparse import ArgumentParser, Namespace
from functools import partial

from paw.demo.scripted_agents import Actor


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("pace", type=float)
    parser.add_argument("prompt")


def run(args: Namespace) -> None:
    # The task comes last in the prompt, after git-paw's briefing.
    task = args.prompt.rpartition("\n")[2]
    Actor(partial(print, end="", flush=True), args.pace).play(os.environ["GIT_PAW_BRANCH"], task)
