import pytest

from paw.config.settings import Settings, Specs
from paw.specs.discover import discover


@pytest.fixture
def found(tmp_path):
    """Writes files, text or bytes, and discovers the specs of a format."""

    def found(format, files, dir=None, **settings):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return discover(tmp_path, Settings(specs=Specs(format, dir), **settings))

    return found
