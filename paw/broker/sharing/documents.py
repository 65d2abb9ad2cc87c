"""The verbs of `store`."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from paw.broker.sharing.door import Answer, Door, Verb, add_text, beside, body, text_of
from paw.mail.store import Store
from paw.system.text import age, counted


def store_verbs(verb: Verb) -> dict[str, ArgumentParser]:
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


def _store(door: Door, args: Namespace, writing: bool = False) -> Store:
    if writing and not args.shared:
        door.project.register()
    return Store(None if args.shared else door.project.db)


def _put(door: Door, args: Namespace) -> Iterator[Answer]:
    text, store, author = text_of(door, args.text, args.file), _store(door, args, writing=True), door.member
    door.once(lambda: store.put(args.key, text, author))
    yield Answer({"key": args.key}, f"stored {args.key}")


def _append(door: Door, args: Namespace) -> Iterator[Answer]:
    text, store, author = body(door, args.text, args.file), _store(door, args, writing=True), door.member
    door.once(lambda: store.append(args.key, text, author))
    yield Answer({"key": args.key}, f"appended to {args.key}")


def _get(door: Door, args: Namespace) -> Iterator[Answer]:
    text = _store(door, args).get(args.key)
    yield Answer({"key": args.key, "body": text}, text, verbatim=True)


def _rm(door: Door, args: Namespace) -> Iterator[Answer]:
    door.once(lambda: _store(door, args).remove(args.key))
    yield Answer({"key": args.key}, f"removed {args.key}")


def _list(door: Door, args: Namespace) -> Iterator[Answer]:
    stores = Store.every() if args.all else {"shared" if args.shared else str(door.project.root): _store(door, args)}
    found = [(place, one) for place, store in stores.items() for one in store.documents(args.prefix)]
    rows = [
        (
            f"{place}: {one.key}" if args.all else one.key,
            f"{counted(one.size, 'byte')}, by {one.author}, {age(time.time() - one.updated_at)} ago",
        )
        for place, one in found
    ]
    documents = [{**one._asdict(), "repo": place} for place, one in found]
    yield Answer({"documents": documents}, beside(rows) or "(no documents)")
