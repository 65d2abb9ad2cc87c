"""docs-fetch.sh: searches and reads the one documentation site that `docs_base_url` names."""

import re
import time
from functools import cache
from html.parser import HTMLParser
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, build_opener

from paw.broker.calls import Context, Failed, Parser
from paw.delivery.spool import Call
from paw.system.text import plain

FETCH_FAILED, NO_SUCH_ANCHOR = 3, 5  # exit statuses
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
    if not (base := (context.project.config.docs_base_url or "").strip()):
        raise Failed("no documentation site is set: docs_base_url is not in the config", FETCH_FAILED)
    base = base.rstrip("/") + "/"
    return plain(find(base, args.words) if args.verb == "find" else get(base, args.page, args.anchor)) + "\n"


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
    terms = set(" ".join(words).lower().split())
    entries = _ENTRY.findall(_fetch(base, "llms.txt")[0])
    scored = [(sum(term in " ".join(entry).lower() for term in terms), entry) for entry in entries]
    best = sorted((pair for pair in scored if pair[0]), key=lambda pair: -pair[0]) or scored
    shown = (f"{title}\n  {url}\n  {summary.strip()}".rstrip() for _, (title, url, summary) in best[:10])
    return "\n".join(shown) or "(the site's llms.txt lists no pages)"


def get(base: str, page: str, anchor: str | None) -> str:
    text, kind = _fetch(base, page)
    blocks = _Page(text).blocks() if "html" in kind else _markdown(text)
    if wanted := unquote(anchor or page.partition("#")[2]).lstrip("#").lower():
        headings = [(at, block) for at, block in enumerate(blocks) if block.level]
        start = next((at for at, block in headings if wanted in (*block.anchors, _slug(block))), None)
        if start is None:
            known = ", ".join(_slug(block) for _, block in headings[:40]) or "none"
            raise Failed(f"the page has no section '{wanted}'; it has: {known}", NO_SUCH_ANCHOR)
        end = next((at for at, block in headings if at > start and block.level <= blocks[start].level), None)
        blocks = blocks[start:end]
    return ("\n\n" if "html" in kind else "\n").join(block.text for block in blocks).strip()


def _slug(block: Block) -> str:
    return "-".join(re.sub(r"[^\w\s-]", "", block.text).lower().split())


def _within(base: str, page: str) -> str:
    """The page's URL. Every request and every redirect passes through here."""
    url = urldefrag(urljoin(base, page)).url
    site, wanted = urlsplit(base), urlsplit(url)
    same_site = (wanted.scheme, wanted.netloc.lower()) == (site.scheme, site.netloc.lower())
    path = unquote(wanted.path)
    below = f"{path}/".startswith(unquote(site.path)) and not re.search(r"\\|/\.\.([/;]|$)", path)
    if site.scheme not in ("http", "https"):
        raise Failed("docs_base_url must start with https:// or http://", FETCH_FAILED)
    if not (same_site and below):
        raise Failed(f"{url} is not under {base}, so it was not fetched", FETCH_FAILED)
    return quote(url, safe="%/:?&=@+,;[]")


def _fetch(base: str, page: str) -> tuple[str, str]:
    """The text and its media type."""

    class Confined(HTTPRedirectHandler):
        def redirect_request(self, *given: Any) -> Any:
            _within(base, given[-1])
            return super().redirect_request(*given)

    deadline, body = time.monotonic() + MAX_SECONDS, bytearray()
    try:
        with build_opener(Confined).open(_within(base, page), timeout=MAX_SECONDS) as reply:
            while chunk := reply.read1(1 << 16):
                body += chunk
                if len(body) > MAX_BYTES:
                    raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it took more than {MAX_SECONDS} seconds")
            text = body.decode(reply.headers.get_content_charset("utf-8"), "replace")
            return text.removeprefix("\ufeff").replace("\r\n", "\n"), reply.headers.get_content_type()
    except (OSError, HTTPException, ValueError, LookupError) as error:
        raise Failed(f"cannot fetch {page} from {base}: {error}", FETCH_FAILED) from error


def _markdown(text: str) -> list[Block]:
    blocks, fenced = [], False
    for line in text.split("\n"):
        fenced ^= line.startswith(("```", "~~~"))
        heading = None if fenced else re.match(r"(#{1,6}) ", line)
        blocks.append(Block(line, len(heading[1]) if heading else 0))
    return blocks


class _Page(HTMLParser):
    """The text of a page's <main>, or of all of it where it has none."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._html, self._blocks, self._main = html, list[Block](), slice(None)
        self._words, self._ids, self._tag, self._hidden = list[str](), list[str](), "", 0

    def blocks(self) -> list[Block]:
        self.feed(self._html)
        self.close()
        self._end_block()
        return self._blocks[self._main]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden += tag in _UNSEEN
        if tag in _BLOCKS and self._tag != "pre":
            self._end_block()
            self._tag = tag
        if tag == "main":
            self._main = slice(len(self._blocks), None)
        self._words += [" | "] if tag in ("td", "th") and "".join(self._words[-2:]).strip() else []
        self._ids += [value.lower() for name, value in attrs if name in ("id", "name") and value]

    def handle_endtag(self, tag: str) -> None:
        self._hidden -= tag in _UNSEEN and self._hidden > 0
        if tag in _BLOCKS and (self._tag != "pre" or tag == "pre"):
            self._end_block()
        if tag == "main":
            self._main = slice(self._main.start, len(self._blocks))

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._words.append(data)

    def _end_block(self) -> None:
        raw, level = "".join(self._words), _HEADINGS.get(self._tag, 0)
        if text := " ".join(raw.split()):
            mark = "#" * level + " " if level else "- " if self._tag == "li" else ""
            shown = f"```\n{raw.strip(chr(10))}\n```" if self._tag == "pre" else mark + text
            self._blocks.append(Block(shown, level, tuple(self._ids)))
            self._ids = []  # those of an empty wrapper go to what it wraps
        self._words, self._tag = [], ""
