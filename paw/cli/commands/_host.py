"""Answers the hub, on a host, over standard input and output."""

from argparse import ArgumentParser, Namespace

from paw.relay import worker


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    worker.serve()
