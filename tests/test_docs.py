import re

from paw.cli import catalogue
from tests import reference
from tests.world import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_references_match_the_code():
    for path, text in reference.pages().items():
        assert path.read_text() == text, "run bin/docs"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_command_that_a_page_or_a_message_names_exists():
    known = {*catalogue.COMMANDS, *catalogue.HIDDEN, *catalogue.ALIASES}
    for path in [*PAGES, *ROOT.glob("paw/**/*.py"), *ROOT.glob("paw/**/*.md")]:
        assert set(re.findall(r"git paw ([a-z][a-z-]+)", path.read_text())) <= known, path


def test_the_prose_of_help_fits_80_columns(world):
    for command in ("add", "purge", "init"):
        assert max(map(len, world.paw(command, "-h").stdout.splitlines())) <= 80
