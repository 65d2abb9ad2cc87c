"""Stands a small virtualenv in front of a Python that several checkouts share.

The stand-in has the same interpreter, libraries and scripts, but imports the project from one worktree, however
it is started. What is installed into it stays out of the original.
"""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from paw.system import files
from paw.system.run import run

_QUESTION = """
import json, os, site, sys, sysconfig
sites = [site.getusersitepackages()] + site.getsitepackages()
scripts = [os.path.join(site.getuserbase(), "bin"), sysconfig.get_path("scripts")]
print(json.dumps([sys.executable, os.path.basename(os.path.dirname(os.__file__)), sites, scripts]))
"""


class Python(NamedTuple):
    executable: Path
    library: str  # the name of its folder under lib/, such as python3.12
    sites: list[Path]  # the folders of installed packages
    programs: list[Path]
    config: str  # the text of a pyvenv.cfg


def is_virtualenv(folder: Path) -> bool:
    return os.path.isfile(f"{folder}/pyvenv.cfg")


def virtualenv_of(path: Path) -> Path | None:
    """Return the virtualenv, if the path is one, or is its bin folder or one of its programs."""
    if is_virtualenv(path):
        return path
    for programs in (path, path.parent):
        if programs.name == "bin" and is_virtualenv(programs.parent):
            return programs.parent
    return None


def of_virtualenv(folder: Path) -> Python | None:
    """Describe a virtualenv without running it. Return None if it is broken."""
    sites = sorted(folder.glob("lib/*/site-packages"))
    executable = folder / "bin/python"
    if not sites or not executable.exists():
        return None
    return Python(
        executable=executable.resolve(),
        library=sites[0].parent.name,
        sites=sites,
        programs=list(executable.parent.iterdir()),
        config=files.read_text(folder / "pyvenv.cfg"),
    )


def of_program(program: str, folder: Path) -> Python | None:
    """Describe the Python that this program starts in `folder`. The program may be a version manager's shim."""
    answer = _ask(program, folder)
    if not answer:
        return None
    executable, library, sites, script_folders = json.loads(answer)
    real = Path(executable).resolve()
    programs: list[Path] = []
    for name in script_folders:
        programs += Path(name).glob("*")
    return Python(
        executable=real,
        library=library,
        sites=[Path(site) for site in sites if os.path.isdir(site)],
        programs=programs,
        config=f"home = {real.parent}\ninclude-system-site-packages = false\n",
    )


@cache
def _ask(program: str, folder: Path) -> str:
    result = run([program, "-I", "-S", "-c", _QUESTION], cwd=folder, check=False)
    last_line = result.out.strip().rpartition("\n")[2]
    return last_line if last_line.startswith('["') else ""


def pointer_files(site: Path) -> Iterator[Path]:
    """List the files in which installers record where a project's source is."""
    for pattern in ("*.pth", "*.egg-link", "*editable*.py", "*.dist-info/direct_url.json"):
        yield from site.glob(pattern)


def is_script(program: Path) -> bool:
    """Say whether an installer wrote this program to start the Python beside it."""
    if not program.is_file() or not os.access(program, os.R_OK):
        return False
    with open(program, "rb") as file:
        first = file.readline(1000)
        second = file.readline(1000)
    if first.startswith(b"#!/bin/sh"):  # the form for a path that is long or has a space
        return second.startswith(b"'''exec'")
    return first.startswith(b"#!") and b"python" in first


def import_hook(worktree: Path, checkouts: Sequence[Path], sites: Sequence[Path] = ()) -> str:
    """Return the source of a module that redirects imports from the checkouts to the worktree."""
    source = Path(__file__).with_name("redirect_imports.py").read_text()
    stale: list[str] = []
    for site in sites:
        stale += _installed_copies(site, checkouts)
    checkout_names = [str(checkout) for checkout in checkouts]
    site_names = [str(site) for site in sites]
    arguments = (str(worktree), checkout_names, site_names, stale)
    return f"{source}\n\ninstall{arguments!a}\n"


def local_installs(site: Path) -> Iterator[tuple[Path, Path]]:
    """List what was installed as a copy of a source folder: its dist-info, and that folder."""
    for record in site.glob("*.dist-info/direct_url.json"):
        try:
            origin = json.loads(record.read_bytes())
            is_editable = origin["dir_info"].get("editable")
            url = origin["url"]
        except (KeyError, ValueError):  # it came from an archive or a repository
            continue
        if not is_editable:
            source = Path(unquote(url.removeprefix("file://")))
            yield record.parent, source.resolve()


def _installed_copies(site: Path, checkouts: Sequence[Path]) -> Iterator[str]:
    """List the modules that were installed from a checkout's source, and not as editable."""
    for dist_info, source in local_installs(site):
        if any(source.is_relative_to(checkout) for checkout in checkouts):
            for file in installed_files(dist_info):
                if file.suffix in (".py", ".so"):
                    yield str(file)


def installed_files(dist_info: Path) -> list[Path]:
    """List the files that a package's record says were installed."""
    import csv

    lines = files.read_text(dist_info / "RECORD").splitlines()
    return [dist_info.parent / row[0] for row in csv.reader(lines) if row]


def write_stand_in(python: Python, folder: Path, hook: str) -> None:
    """Make the stand-in, or add what the original has gained."""
    site = folder / "lib" / python.library / "site-packages"
    files.write(folder / "pyvenv.cfg", python.config)
    files.write(site / "_git_paw_redirect.py", hook)
    # Python reads these files in order, and what is installed into the stand-in must come first.
    files.write(site / "zz_git_paw_redirect.pth", "import _git_paw_redirect\n")
    for name in ("python", "python3", python.library):
        _link(folder / "bin" / name, python.executable)
    _link(folder / "lib64", folder / "lib")
    for program in python.programs:
        _add_program(program, folder)


def _add_program(program: Path, stand_in: Path) -> None:
    """Give the stand-in its own form of one of the original's programs."""
    own = stand_in / "bin" / program.name
    if os.path.lexists(own):
        return
    if program.name.startswith("activate"):
        original = os.fsencode(program.parent.parent)
        script = program.read_bytes().replace(original, os.fsencode(stand_in))
        files.write(own, script)
    elif is_script(program):
        command = shlex.join([f"{stand_in}/bin/python", str(program)])
        files.write(own, f'#!/bin/sh\nexec {command} "$@"\n', 0o755)
    else:
        _link(own, program)


def _link(link: Path, target: Path) -> None:
    if not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
