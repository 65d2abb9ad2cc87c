"""What the scripted model can be told to do.

A step is a value. Put it in any text that reaches the model (a prompt, a `tell`, a hook's output, a
tool's output) and it turns into a directive that survives quoting and escaping:

    prompt = f"Add the page. {write('page.txt', 'hello')} {hold('review')} {say('Finished')}"

The model takes the directives of a conversation in order, one for each request, and says "Done." when
none is left. What is already done is read off the conversation, so it holds across resume and fork.
Steps that an interrupted turn did not reach run in the next one.
"""

import json
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

DIRECTIVE = re.compile(r"\[\[(write|shell|escalate|tool|hold|fail|say)((?::[\w%./~-]*)*)\]\]")


class Step(NamedTuple):
    verb: str
    args: tuple

    def __str__(self):
        return "[[" + ":".join([self.verb, *map(quote, self.args)]) + "]]"


def write(path, text):
    """Create a file with the CLI's own edit tool. It holds `text` and a newline."""
    return Step("write", (str(path), text))


def shell(command, escalate=False):
    """Run a command. With `escalate`, Codex asks to leave its sandbox, which opens a dialog."""
    return Step("escalate" if escalate else "shell", (command,))


def tool(name, /, **arguments):
    """Call any tool by the CLI's name for it. A tool in a Codex namespace is `NAMESPACE.NAME`."""
    return Step("tool", (name, json.dumps(arguments)))


def hold(name="hold"):
    """Keep the CLI busy until `model.release(name)`, then go on to the next step."""
    return Step("hold", (name,))


def fail(status=400):
    """Answer with an API error, until a later directive arrives. CLIs retry 429 and 5xx."""
    return Step("fail", (str(status),))


def say(text):
    """Answer with text, which ends the turn."""
    return Step("say", (text,))


def pending(messages):
    """The steps that a conversation asks for and the model has not yet taken."""
    steps = []
    for message in messages:
        if message.role not in ("assistant", "call"):
            for verb, args in DIRECTIVE.findall(message.text):
                steps = [step for step in steps if step.verb != "fail"]
                steps.append(Step(verb, tuple(map(unquote, args.split(":")[1:]))))
            continue
        for index, step in enumerate(steps):
            if step.verb != "hold":
                if message.role == "call" or step == say(message.text):
                    del steps[: index + 1]
                break
    return steps
