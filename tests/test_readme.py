"""The manual names files, commands and keys that exist."""

import re
import shlex
from pathlib import Path

import pytest

from tui.commands.cli import cli
from tui.screens import keys

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in DOCS]
    assert [path for path in paths if f"({path})" not in README] == []


def test_the_pages_that_code_names_exist():
    files = [file for folder in ("research", "tui", "examples") for file in (ROOT / folder).rglob("*.py")]
    code = "".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(r"\bdocs/(?:guides/|reference/)?[a-z-]{3,}\.md", code))
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_manuals_commands_parse():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    code = "".join(re.findall(r"```.*?```", manual, re.S))
    lines = re.findall(r"^(?:\w+=\S+ )?research-tui ([^<>|\n]*)", code, re.M)
    assert lines
    for line in lines:
        first, *rest = words = shlex.split(line, comments=True)
        command, arguments = (cli.commands[first], rest) if first in cli.commands else (cli, words)
        assert command.make_context("research-tui", arguments).args == []


def test_every_key_is_in_the_manual():
    manual = (ROOT / "docs" / "reference" / "dashboard.md").read_text(encoding="utf-8")
    bound = [keys.key_of(binding) for binding in keys.ACTIONS if binding.key]
    assert [key for key in bound if f"`{key}`" not in manual] == []
