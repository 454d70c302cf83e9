"""The reference for the `wocbots` command, from its help."""

import re
from decimal import Decimal
from textwrap import dedent

from typer.main import get_command

from docs.generate.markdown import code, link, prose, table
from wocbots_cli.main import app


def all_commands(group=None, words="wocbots"):
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from all_commands(command, f"{words} {name}")
        else:
            yield f"{words} {name}", command


def page():
    commands = dict(all_commands())
    yield "# Commands"
    yield prose(get_command(app).help)
    yield table(("Command", "What it does"), [(link(name), summary(each)) for name, each in commands.items()])
    for name, command in commands.items():
        description, _, examples = command.help.partition("\b")
        yield f"## {name}"
        yield prose(description)
        yield code(dedent(re.sub(r"^\s*Examples?:\n", "", examples)).strip(), "sh")
        yield table(("Argument or flag", "Meaning"), parameters(command))


def summary(command):
    return prose(re.split(r"(?<=\.)\s", command.help)[0])


def parameters(command):
    context = command.context_class(command)
    for usage, meaning in filter(None, (each.get_help_record(context) for each in command.params)):
        meaning = re.sub(
            r"\[env var: WOCBOTS_\w+_[^;\]]*(\]|; )", lambda found: "[" * (found[1] != "]"), meaning
        )
        meaning = re.sub(r"\bx>=", "at least ", re.sub(r"([\d.e-]+)<=x<=([\d.]+)", in_words, meaning))
        usage = re.sub(r" <([a-z ]+|list\[\w+\])>$", "", usage)
        yield f"`{usage}`", prose(meaning)


def in_words(bounds):
    return "from {} to {}".format(*(f"{Decimal(each).normalize():,f}" for each in bounds.groups()))
