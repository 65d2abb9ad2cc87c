"""Makes docs/web.png, a screenshot of the page on the scripted session of scene.py."""

import tempfile

from tests.web import scene
from tests.web.kit import Served, chromium
from tests.world import ROOT, World

MAX_BYTES = 250_000


def take(world):
    scene.build(world)
    with Served(world) as served, chromium(world.home) as browser:
        tab = browser.new_page(viewport={"width": 1360, "height": 892})
        tab.goto(served.address)
        tab.click(".row:has(strong:text-is('feat/coupons')):has-text('tokens')")
        tab.wait_for_selector(".preview .output:has-text('Edit')")
        assert "/tmp" not in tab.text_content("body") and str(ROOT) not in tab.text_content("body")
        return tab.screenshot()


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    machine = World(folder)
    try:
        picture = take(machine)
    finally:
        machine.close()
assert len(picture) < MAX_BYTES, len(picture)
(ROOT / "docs/web.png").write_bytes(picture)
