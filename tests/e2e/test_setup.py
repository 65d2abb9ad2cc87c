"""What the scripts in bin/ do about missing programs, against stand-in package managers."""

import os
import shutil
import subprocess

import pytest

from tests.world import ROOT


@pytest.fixture
def bare(tmp_path):
    """Run `need_programs` on a PATH that has only the named stand-ins; give the result and their calls."""

    def run(programs, stand_ins, uid=1000, typed=None, status=0):
        scripts = {name: f'echo "{name} $*" >>"$HOME/calls"; exit {status}' for name in stand_ins}
        for name, script in (scripts | {"id": f"echo {uid}"}).items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        calls = tmp_path / "calls"
        calls.touch()
        streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        keyboard, terminal = os.openpty()
        if typed is not None:
            os.write(keyboard, typed.encode())
            streams = {"stdin": terminal, "stderr": terminal}
        done = subprocess.run(
            [shutil.which("sh"), "-euc", f'. "$root/bin/_setup.sh"; need_programs {programs}'],
            env={"PATH": str(tmp_path), "HOME": str(tmp_path), "root": str(ROOT)},
            stdout=subprocess.PIPE,
            text=True,
            timeout=30,
            **streams,
        )
        os.close(keyboard)
        os.close(terminal)
        assert done.stdout == ""
        return done, calls.read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("stand_ins", "uid", "command"),
    [
        (["apt-get"], 0, "apt-get install -y tmux bubblewrap gh"),
        (["apt-get", "sudo"], 1000, "sudo apt-get install -y tmux bubblewrap gh"),
        (["dnf", "sudo"], 1000, "sudo dnf install -y tmux bubblewrap gh"),
        (["pacman"], 0, "pacman -S --needed --noconfirm tmux bubblewrap github-cli"),
        (["brew", "sudo"], 501, "brew install tmux bubblewrap gh"),
    ],
)
def test_it_says_what_it_installs_and_installs_only_what_is_missing(bare, stand_ins, uid, command):
    done, calls = bare("git tmux bwrap gh", ["git", *stand_ins], uid)
    assert done.returncode == 0 and command in done.stderr
    assert calls[-1] == command


def test_nothing_missing_is_silent(bare):
    done, calls = bare("git tmux", ["git", "tmux", "apt-get"])
    assert (done.returncode, done.stderr, calls) == (0, "", [])


@pytest.mark.parametrize(("typed", "agreed"), [("\n", True), ("y\n", True), ("n\n", False), ("\x04", False)])
def test_a_person_at_a_terminal_is_asked(bare, typed, agreed):
    done, calls = bare("tmux", ["brew"], typed=typed)
    assert (done.returncode, calls) == ((0, ["brew install tmux"]) if agreed else (2, []))


@pytest.mark.parametrize(
    ("stand_ins", "cause"),
    [([], "no apt, dnf, pacman or Homebrew"), (["dnf"], "no sudo"), (["brew"], "`brew install tmux` failed")],
)
def test_what_cannot_be_installed_is_named(bare, stand_ins, cause):
    done, _ = bare("tmux", stand_ins, status=1)
    assert done.returncode == 1 and cause in done.stderr and "tmux" in done.stderr
