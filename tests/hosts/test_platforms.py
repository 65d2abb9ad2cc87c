"""The copy of git-paw for a host that is not like the hub."""

import io
import zipfile

import pytest

from paw.link import build_copy
from paw.link.build_copy import Platform

NATIVE = {
    Platform("linux", "aarch64", "3.11"): "cpython-311-aarch64-linux-gnu.so",
    Platform("musl", "x86_64", "3.12"): "cpython-312-x86_64-linux-musl.so",
    Platform("darwin", "arm64", "3.14"): "cpython-314-darwin.so",
}


@pytest.mark.network
@pytest.mark.parametrize("platform", NATIVE, ids="-".join)
def test_the_pins_have_wheels_for_it(platform, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    packed = io.BytesIO()
    build_copy.pack(platform, packed)
    names = zipfile.ZipFile(packed).namelist()
    assert f"build/lib/pydantic_core/_pydantic_core.{NATIVE[platform]}" in names
    assert "build/lib/paw/helpers/broker.sh" in names
