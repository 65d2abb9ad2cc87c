"""What macOS, WSL and Ubuntu do differently, played by stand-ins that fail in the documented way."""

import os
import shutil

from paw.sandbox import backends
from paw.status import notify
from paw.system import disk, mounts, run, watch
from tests.system.test_watch import hear


def test_a_copy_that_cannot_be_cloned_is_made_plainly(world, project, monkeypatch):
    world.program("cp", f'[ "$1" != -c ] || {{ mkdir -p "$5/deep"; exit 1; }}; exec {shutil.which("cp")} "$@"')
    monkeypatch.setattr(disk, "MACOS", True)
    world.write({"source/deep/file": "text"}, world.base)
    disk.copy_directly(world.base / "source", world.base / "target")
    assert os.listdir(world.base / "target") == ["deep"]
    assert (world.base / "target/deep/file").read_text() == "text"


def test_a_group_of_zombies_is_no_error(monkeypatch):
    asked = []

    def refuse(leader, number):
        asked.append(leader)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", refuse)
    run.kill_group(123)
    assert asked == [123]


def test_a_notice_that_macos_may_have_dropped_also_goes_to_tmux(world, project, monkeypatch):
    world.program("osascript", "true")
    shown = []
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(notify, "_show_in_tmux", lambda _, notice: shown.append(notice.message))
    assert notify.send(project, "Look here").backend == "macos"
    assert shown == ["Look here"]


def test_a_checkout_on_a_windows_drive_is_swept(world, project, monkeypatch):
    drive = world.base / "my drive"
    repo = world.make_repo("my drive/app")
    place = str(drive).replace(" ", "\\040")
    world.write({"mounts": f"/dev/sdc / ext4 rw 0 0\nC:\\134 {place} 9p rw,aname=drvfs 0 0\n"}, world.base)
    monkeypatch.setattr(mounts, "TABLE", world.base / "mounts")
    monkeypatch.setattr(watch, "SWEEP_SECONDS", 0.05)
    assert mounts.why_silent([str(world.repo)]) is None
    tree = watch.Tree(repo)
    assert tree.slow.startswith(f"{drive} is a 9p file system")
    world.write({"new.txt": ""}, repo)
    hear(tree, "new.txt")


def test_the_remedy_names_apparmor_only_where_it_restricts_namespaces(tmp_path, monkeypatch):
    switch = tmp_path / "switch"
    monkeypatch.setattr(backends, "_APPARMOR_SWITCH", switch)
    assert "AppArmor" not in backends.remedy()
    switch.write_text("0\n")
    assert "AppArmor" not in backends.remedy()
    switch.write_text("1\n")
    assert "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in backends.remedy()
