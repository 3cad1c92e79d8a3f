"""The manual's reference pages list exactly what exists."""

import re
from pathlib import Path

import click

from app.cli import main
from app.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def commands(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from (f"{name} {below}" for below in commands(command))
        else:
            yield name


def test_every_command_is_in_the_manual():
    listed = re.findall(
        r"^\| `([a-z][a-z-]*(?: [a-z][a-z-]*)?)", (DOCS / "commands.md").read_text(), re.MULTILINE
    )
    assert sorted(listed) == sorted(commands(main))


def test_every_setting_is_in_the_manual_with_its_default():
    listed = dict(
        re.findall(r"^\| `([A-Z_]+)` \| (.*?) \|", (DOCS / "settings.md").read_text(), re.MULTILINE)
    )
    defaults = {name.upper(): field.default for name, field in Settings.model_fields.items()}
    assert listed.keys() == defaults.keys()
    numbers = {name: default for name, default in defaults.items() if isinstance(default, int | float)}
    assert {name: float(listed[name]) for name in numbers} == numbers
