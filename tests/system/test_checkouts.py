import os
import sys

import pytest

from paw.errors import PawError
from paw.system import checkouts, files


@pytest.fixture
def checkout(tmp_path):
    for folder in ("repo/.git", "repo/docs", "outside"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").write_text(folder)
    return tmp_path / "repo"


@pytest.mark.parametrize("target", ["../outside", ".git"])
@pytest.mark.parametrize("name", ["folder/file", "link"])
def test_no_link_out_of_the_checkouts_files_is_followed(checkout, target, name):
    (checkout / "folder").symlink_to(target)
    (checkout / "link").symlink_to(f"{target}/file")
    before = (checkout / target / "file").read_text()
    for use in (checkouts.read, checkouts.names, lambda *place: checkouts.write(*place, "new", through_link=True)):
        with pytest.raises(files.LeadsOutside):
            use(checkout, name)
    assert (checkout / target / "file").read_text() == before


def test_a_link_that_appears_after_the_check_is_not_followed(checkout, monkeypatch):
    (checkout / "folder").symlink_to("../outside")
    monkeypatch.setattr(files, "real_parts", lambda _, name: name.split("/"))
    assert checkouts.read(checkout, "folder/file") is None
    with pytest.raises(OSError):
        checkouts.write(checkout, "folder/new", "x")
    assert os.listdir(checkout / "folder") == ["file"]


def test_a_link_within_the_checkout_is_read_and_its_target_is_changed_only_on_request(checkout):
    (checkout / "link").symlink_to("docs/file")
    assert checkouts.read_text(checkout, "link") == "repo/docs"
    checkouts.write(checkout, "link", "edited", through_link=True)
    with pytest.raises(PawError, match="is a link"):
        checkouts.open_file(checkout, "link", "ab")
    checkouts.write(checkout, "link", "replaced")
    assert (checkout / "docs/file").read_text() == "edited"
    assert (checkout / "link").read_text() == "replaced"


def test_what_is_no_plain_file_or_is_too_large_is_refused(checkout):
    os.mkfifo(checkout / "pipe")
    os.truncate(checkout / "docs/file", 4 << 30)
    with pytest.raises(PawError, match="not a plain file"):
        checkouts.read(checkout, "pipe")
    with pytest.raises(files.TooLarge, match="16 MiB"):
        checkouts.read(checkout, "docs/file")
    assert checkouts.read(checkout, "absent/file") is None


def test_macos_honours_the_xdg_variables_unless_that_would_lose_state(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    usual = tmp_path / "Library/Application Support/git-paw"
    assert files.data_folder() == tmp_path / "data/git-paw"
    (usual / "repos").mkdir(parents=True)
    assert files.data_folder() == usual
    assert files.config_folder() == tmp_path / "config/git-paw"
    monkeypatch.delenv("XDG_CONFIG_HOME")
    assert files.config_folder() == usual
