"""The manual names files, commands and keys that exist."""

import re
import shlex
from pathlib import Path

import pytest

from tui.cli import cli
from tui.screens import keys

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_the_readme_lists_the_page(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert page.name == "README.md" or f"({page.relative_to(ROOT).as_posix()})" in README


def test_the_readmes_commands_parse():
    lines = re.findall(r"^research-tui (.*)", README, re.M)
    assert lines
    for line in lines:
        first, *rest = words = shlex.split(line, comments=True)
        command, arguments = (cli.commands[first], rest) if first in cli.commands else (cli, words)
        assert command.make_context("research-tui", arguments).args == []


def test_every_key_is_in_the_manual():
    manual = (ROOT / "docs" / "dashboard.md").read_text(encoding="utf-8")
    bound = [keys.key_of(binding) for binding in keys.ACTIONS if binding.key]
    assert [key for key in bound if f"`{key}`" not in manual] == []
