"""git-paw's own git calls run no hook, wherever that hook is defined."""

import os

import pytest

from paw.system.git import INERT, NO_HOOKS, Git

EVENTS = ("pre-commit", "post-commit", "post-checkout", "post-index-change", "reference-transaction")


def add_file_hook(world, command):
    for event in EVENTS:
        hook = world.repo / ".git/hooks" / event
        hook.write_text(f"#!/bin/sh\n{command}\n")
        hook.chmod(0o755)


def add_config_hook(world, command, name, scope):
    world.git("config", scope, f"hook.{name}.command", command)
    for event in EVENTS:
        world.git("config", scope, "--add", f"hook.{name}.event", event)


@pytest.mark.parametrize("options", [NO_HOOKS, INERT])
def test_no_hook_runs_from_a_file_or_from_the_config(world, monkeypatch, options):
    monkeypatch.setattr(os, "environ", dict(world.env))
    log = world.base / "ran"
    add_file_hook(world, f"echo file >> {log}")
    add_config_hook(world, f"echo local >> {log} #", "Lint", "--local")
    add_config_hook(world, f"echo global >> {log} #", "odd=name.with dots", "--global")
    git = Git(world.repo)

    git(*options, "commit", "--allow-empty", "-m", "Quiet")
    git(*options, "checkout", "-b", "other")
    assert not log.exists()

    git("commit", "--allow-empty", "-m", "Ordinary")
    expected = {"file", "local", "global"} if git.version() >= (2, 54) else {"file"}
    assert set(log.read_text().split()) == expected
