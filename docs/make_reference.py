"""Write reference.md from the commands' help and the docstrings: python docs/make_reference.py"""

import inspect
from pathlib import Path

import click

import limen
from limen.frontends.cli.main import limen as program

PAGE = Path(__file__).with_name("reference.md")


def commands():
    root = click.Context(program, info_name="limen", terminal_width=110, **program.context_settings)
    yield "limen", program.get_help(root)
    for name, command in program.commands.items():
        yield f"limen {name}", command.get_help(click.Context(command, parent=root, info_name=name))


def signature(name, function):
    """Without annotations, whose spelling differs between versions of Python."""
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return f"{name}{inspect.Signature([each for each in parameters if each.name != 'self'])}"


def described(name, value):
    text = f"{signature(name, value)}\n\n{inspect.cleandoc(value.__doc__)}"
    own = [kind for kind in getattr(value, "__mro__", ())[::-1] if kind.__name__ == value.__name__]
    for method in dict.fromkeys(name for kind in own for name in vars(kind)):
        bound = getattr(value, method)
        if not method.startswith(("_", "set_")) and inspect.isroutine(bound) and bound.__doc__:
            text += f"\n\n{signature('.' + method, bound)}\n    " + inspect.cleandoc(bound.__doc__).replace(
                "\n", "\n    "
            )
    return text


def names():
    for name in sorted(limen.__all__, key=lambda name: (name.endswith("Display"), name[0].isupper(), name)):
        value = getattr(limen, name)
        if name == "separation_scorer":
            yield f"limen.{name}", "`separation_score` as a scikit-learn scorer."
        elif name == "InputError":
            yield f"limen.{name}", value.__doc__
        else:
            yield f"limen.{name}", described(name, value)


def page():
    parts = ["# Reference\n\nWritten by `python docs/make_reference.py`."]
    for heading, entries in (("Commands", commands()), ("Python", names())):
        parts += [f"## {heading}", *(f"### {title}\n\n```text\n{text}\n```" for title, text in entries)]
    return "\n".join(line.rstrip() for line in "\n\n".join(parts).splitlines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
