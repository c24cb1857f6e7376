"""Writes reference/commands.md from the commands' own help. `make docs` runs it."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from hipclaim_scripts.cli import main

PAGE = Path(__file__).parent / "reference" / "commands.md"
_HEADING = """\
<!-- Do not edit: `make docs` writes this page from the commands' help. -->

# Commands

This page has the same text as each command's `--help`."""
# A code span, a flag, or a character that Markdown would take for markup.
_MARKUP = re.compile(r"(`[^`]*`)|(?<![\w-])(--?[a-z][a-z-]*)|([*<|\[])")


def markdown() -> str:
    top = click.Context(main, info_name="hipclaim", **main.context_settings)
    commands = {name: main.get_command(top, name) for name in main.list_commands(top)}
    index = [
        (f"[`{name}`](#{name})", _text(command.get_short_help_str(limit=200)))
        for name, command in commands.items()
    ]
    blocks = [_HEADING, *_section(top), _table(("Command", "Purpose"), index)]
    for name, command in commands.items():
        blocks += [f"## {name}", *_section(click.Context(command, parent=top, info_name=name))]
    return "\n\n".join(blocks) + "\n"


def _section(context: click.Context) -> Iterator[str]:
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"```text\n{usage}\n```"
    yield from map(_text, inspect.cleandoc(command.help).split("\n\n"))
    examples = command.epilog.partition("Examples:")[2]
    yield f"```sh\n{inspect.cleandoc(examples)}\n```"
    options = (p for p in command.params if isinstance(p, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    if rows := [(f"`{flag}`".replace("|", r"\|"), _text(meaning)) for flag, meaning in records]:
        yield _table(("Option", "Meaning"), rows)


def _text(help_text: str) -> str:
    def marked(found: re.Match[str]) -> str:
        span, flag, character = found.groups()
        return span or (f"`{flag}`" if flag else f"\\{character}")

    return _MARKUP.sub(marked, " ".join(help_text.split()))


def _table(heading: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ("---", "---"), *rows])


if __name__ == "__main__":
    PAGE.write_text(markdown(), encoding="utf-8")
