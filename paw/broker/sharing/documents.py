"""The verbs of `store`."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from paw.broker.sharing.door import Answer, Door, Verb, add_text, beside, body, text_of
from paw.ops import store
from paw.system.text import age, counted


def store_verbs(verb: Verb) -> dict[str, ArgumentParser]:
    """Define the verbs, and return their parsers by name."""
    made = {
        "put": verb("put", _put, "Store a document"),
        "get": verb("get", _get, "Print a document"),
        "list": verb("list", _list, "List the documents", "ls"),
        "append": verb("append", _append, "Add a line to a document, making it if need be"),
        "rm": verb("rm", _rm, "Remove a document"),
    }
    for name, parser in made.items():
        parser.set_defaults(all=False)
        if name == "list":
            parser.add_argument("prefix", metavar="PREFIX", nargs="?", default="", help="only keys that start so")
        else:
            parser.add_argument("key", metavar="KEY", help="a name such as notes/api.md")
        if name in ("put", "append"):
            add_text(parser)
        parser.add_argument("--shared", action="store_true", help="use the store that all repositories share")
    return made


def _put(door: Door, args: Namespace) -> Iterator[Answer]:
    text = text_of(door, args.text, args.file)
    store.put(*door.find_for_store(args.shared), args.key, text, args.shared)
    yield Answer({"key": args.key}, f"stored {args.key}")


def _append(door: Door, args: Namespace) -> Iterator[Answer]:
    line = body(door, args.text, args.file)
    store.append(*door.find_for_store(args.shared), args.key, line, args.shared)
    yield Answer({"key": args.key}, f"appended to {args.key}")


def _get(door: Door, args: Namespace) -> Iterator[Answer]:
    text = store.get(*door.find_for_store(args.shared), args.key, args.shared)
    yield Answer({"key": args.key, "body": text}, text, verbatim=True)


def _rm(door: Door, args: Namespace) -> Iterator[Answer]:
    store.remove(*door.find_for_store(args.shared), args.key, args.shared)
    yield Answer({"key": args.key}, f"removed {args.key}")


def _list(door: Door, args: Namespace) -> Iterator[Answer]:
    project, caller = door.find_for_store(args.shared or args.all)
    documents = []
    rows = []
    for place, one in store.listed(project, caller, args.prefix, args.shared, everywhere=args.all):
        documents.append({**one._asdict(), "repo": place})
        name = f"{place}: {one.key}" if args.all else one.key
        written = age(time.time() - one.updated_at)
        rows.append((name, f"{counted(one.size, 'byte')}, by {one.author}, {written} ago"))
    yield Answer({"documents": documents}, beside(rows) or "(no documents)")
