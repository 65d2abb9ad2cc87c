"""docs-fetch.sh: searches and reads the one documentation site that `docs_base_url` names."""

import re
import time
from functools import cache
from html.parser import HTMLParser
from http.client import HTTPException, HTTPResponse
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, build_opener

from paw.broker.calls import Context, Failed, Parser
from paw.delivery.spool import Call
from paw.system.text import plain

FETCH_FAILED = 3  # exit statuses
NO_SUCH_ANCHOR = 5
MAX_FOUND = 10
MAX_BYTES = 4 << 20
MAX_SECONDS = 15
_ENTRY = re.compile(r"(?m)^[-*] \[([^\]\n]{1,500})\]\(([^)\s]{1,2000})\)(?::(.*))?")
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {*_HEADINGS, "p", "div", "li", "tr", "pre", "br", "dt", "dd", "section", "blockquote", "main"}
_UNSEEN = ("script", "style", "nav", "title", "template", "svg")


class Block(NamedTuple):
    text: str
    level: int = 0  # of a heading
    anchors: tuple[str, ...] = ()


def handle(context: Context, call: Call) -> str:
    args = _parser().parse_args(call.args)
    base = (context.project.config.docs_base_url or "").strip()
    if not base:
        raise Failed("no documentation site is set: docs_base_url is not in the config", FETCH_FAILED)
    base = base.rstrip("/") + "/"
    if args.verb == "find":
        return plain(find(base, args.words)) + "\n"
    return plain(get(base, args.page, args.anchor)) + "\n"


@cache
def _parser() -> Parser:
    parser = Parser(prog="docs-fetch.sh")
    group = parser.add_subparsers(required=True, metavar="VERB", dest="verb")
    group.add_parser("find", help="list the pages that match these words").add_argument("words", nargs="+")
    one = group.add_parser("get", help="print a page, or one section of it")
    one.add_argument("page")
    one.add_argument("anchor", nargs="?")
    return parser


def find(base: str, words: list[str]) -> str:
    """List the pages of the site's llms.txt that match the most words, or its first pages if none matches."""
    terms = set(" ".join(words).lower().split())

    def score(entry: tuple[str, str, str]) -> int:
        text = " ".join(entry).lower()
        return sum(term in text for term in terms)

    index, _ = _fetch(base, "llms.txt")
    entries = _ENTRY.findall(index)
    matching = sorted(filter(score, entries), key=score, reverse=True)
    shown = []
    for title, url, summary in (matching or entries)[:MAX_FOUND]:
        shown.append(f"{title}\n  {url}\n  {summary.strip()}".rstrip())
    return "\n".join(shown) or "(the site's llms.txt lists no pages)"


def get(base: str, page: str, anchor: str | None) -> str:
    """Return a page as text, or one section of it."""
    text, media_type = _fetch(base, page)
    if "html" in media_type:
        blocks = _Page(text).blocks()
        separator = "\n\n"
    else:
        blocks = _markdown(text)
        separator = "\n"
    wanted = unquote(anchor or page.partition("#")[2]).lstrip("#").lower()
    if wanted:
        blocks = _section(blocks, wanted)
    return separator.join(block.text for block in blocks).strip()


def _section(blocks: list[Block], anchor: str) -> list[Block]:
    """Return the heading with this anchor, and what follows up to the next one that is as high."""
    section: list[Block] = []
    for block in blocks:
        if section and 0 < block.level <= section[0].level:
            break
        is_start = block.level and anchor in (*block.anchors, _slug(block))
        if section or is_start:
            section.append(block)
    if not section:
        slugs = [_slug(block) for block in blocks if block.level]
        known = ", ".join(slugs[:40]) or "none"
        raise Failed(f"the page has no section '{anchor}'; it has: {known}", NO_SUCH_ANCHOR)
    return section


def _slug(block: Block) -> str:
    words = re.sub(r"[^\w\s-]", "", block.text).lower().split()
    return "-".join(words)


def _within(base: str, page: str) -> str:
    """Return a page's URL, if it is under the base. Every request and every redirect passes through here."""
    url = urldefrag(urljoin(base, page)).url
    site = urlsplit(base)
    if site.scheme not in ("http", "https"):
        raise Failed("docs_base_url must start with https:// or http://", FETCH_FAILED)
    wanted = urlsplit(url)
    path = unquote(wanted.path)
    same_site = wanted.scheme == site.scheme and wanted.netloc.lower() == site.netloc.lower()
    below = f"{path}/".startswith(unquote(site.path))
    climbs = re.search(r"\\|/\.\.([/;]|$)", path)
    if not same_site or not below or climbs:
        raise Failed(f"{url} is not under {base}, so it was not fetched", FETCH_FAILED)
    return quote(url, safe="%/:?&=@+,;[]")


def _fetch(base: str, page: str) -> tuple[str, str]:
    """Return a page's text and its media type."""

    class Confined(HTTPRedirectHandler):
        def redirect_request(self, *given: Any) -> Any:
            _within(base, given[-1])
            return super().redirect_request(*given)

    deadline = time.monotonic() + MAX_SECONDS
    try:
        with build_opener(Confined).open(_within(base, page), timeout=MAX_SECONDS) as reply:
            charset = reply.headers.get_content_charset("utf-8")
            text = _read_body(reply, deadline).decode(charset, "replace")
            return text.removeprefix("\ufeff").replace("\r\n", "\n"), reply.headers.get_content_type()
    except (OSError, HTTPException, ValueError, LookupError) as error:
        raise Failed(f"cannot fetch {page} from {base}: {error}", FETCH_FAILED) from error


def _read_body(reply: HTTPResponse, deadline: float) -> bytearray:
    body = bytearray()
    while chunk := reply.read1(1 << 16):
        body += chunk
        if len(body) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError(f"it took more than {MAX_SECONDS} seconds")
    return body


def _markdown(text: str) -> list[Block]:
    """Make a block of each line."""
    blocks = []
    fenced = False
    for line in text.split("\n"):
        if line.startswith(("```", "~~~")):
            fenced = not fenced
        heading = re.match(r"(#{1,6}) ", line)
        if heading and not fenced:
            blocks.append(Block(line, len(heading[1])))
        else:
            blocks.append(Block(line))
    return blocks


class _Page(HTMLParser):
    """The text of a page's <main>, or of all of it where it has none."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._html = html
        self._blocks: list[Block] = []
        self._main = slice(None)  # of the blocks
        self._hidden = 0  # how many unseen elements are open
        # Of the block that is being read:
        self._tag = ""
        self._words: list[str] = []
        self._ids: list[str] = []

    def blocks(self) -> list[Block]:
        self.feed(self._html)
        self.close()
        self._end_block()
        return self._blocks[self._main]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._hidden += 1
        if tag in _BLOCKS and self._tag != "pre":
            self._end_block()
            self._tag = tag
        if tag == "main":
            self._main = slice(len(self._blocks), None)
        if tag in ("td", "th") and "".join(self._words[-2:]).strip():
            self._words.append(" | ")
        for name, value in attrs:
            if name in ("id", "name") and value:
                self._ids.append(value.lower())

    def handle_endtag(self, tag: str) -> None:
        if tag in _UNSEEN and self._hidden:
            self._hidden -= 1
        if tag in _BLOCKS and (self._tag != "pre" or tag == "pre"):
            self._end_block()
        if tag == "main":
            self._main = slice(self._main.start, len(self._blocks))

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._words.append(data)

    def _end_block(self) -> None:
        raw = "".join(self._words)
        if raw.strip():
            level = _HEADINGS.get(self._tag, 0)
            self._blocks.append(Block(_as_markdown(self._tag, raw), level, tuple(self._ids)))
            self._ids = []  # those of an empty wrapper go to what it wraps
        self._words = []
        self._tag = ""


def _as_markdown(tag: str, raw: str) -> str:
    if tag == "pre":
        code = raw.strip("\n")
        return f"```\n{code}\n```"
    text = " ".join(raw.split())
    if tag in _HEADINGS:
        return "#" * _HEADINGS[tag] + f" {text}"
    if tag == "li":
        return f"- {text}"
    return text
