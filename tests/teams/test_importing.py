"""Importing the file or module that --team names."""

import sys

import pytest

from research.config.errors import UsageError
from research.teams.importing import import_team


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(sources):
        for name, source in sources.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(source, encoding="utf-8", newline="")
        return folder

    yield write
    for name, module in list(sys.modules.items()):
        if str(folder) in str(vars(module).get("__file__") or vars(module).get("__path__")):
            del sys.modules[name]


def test_a_file_imports_its_neighbours_and_does_not_run_its_main_block(project, monkeypatch):
    app = "\ufefffrom prompts import NAME\r\nteam = NAME\r\nif __name__ == '__main__':\r\n    team = 0\r\n"
    folder = project({"app.py": app, "prompts.py": "NAME = '記者'"})
    monkeypatch.chdir("/")

    assert import_team(f"{folder}/app.py:team") == "記者"


def test_a_module_in_a_package_may_import_relatively_and_the_file_form_points_there(project):
    folder = project({"pkg/__init__.py": "", "pkg/a.py": "from .b import team", "pkg/b.py": "team = 7"})

    assert import_team("pkg.a:team") == 7
    with pytest.raises(UsageError, match=r"--team package\.module:team"):
        import_team(f"{folder}/pkg/a.py:team")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef broken(:\n", r"app.py, line 2: SyntaxError"),
        ("\n\nimport not_installed", r"app.py, line 3: ModuleNotFoundError.*Install it beside research-tui"),
        ("import json\njson.loads('{')", r"app.py, line 2: JSONDecodeError"),
        ("import strands\nstrands.Agent(nme='x')", r"app.py, line 2: TypeError"),
        ("import parts", r"parts.py, line 1: KeyError: 'KEY'"),
        ("raise SystemExit('Set KEY.')", r"app.py, line 1: SystemExit: Set KEY\. Correct"),
        ("def build(): ...\nfrom os import getcwd", r"has no 'team'. Valid choices: build\.$"),
    ],
)
def test_a_file_that_fails_gets_its_own_error_and_line(project, source, message):
    folder = project({"app.py": source, "parts.py": "{}['KEY']"})

    with pytest.raises(UsageError, match=message):
        import_team(f"{folder}/app.py:team")


@pytest.mark.parametrize("name", ["research", "tui", "styles"])
@pytest.mark.parametrize("team", ["app.py:team", "app:team"])
@pytest.mark.parametrize(
    "sources",
    [
        {"{}.py": "x = 1", "app.py": "import {}\nteam = {}.x"},
        {"{}/__init__.py": "x = 1", "app.py": "def team():\n    from {} import x"},
        {"{}/part.py": "x = 1", "app.py": "from {}.part import x"},
        {"{}.py": "x = 1", "middle.py": "from {} import x", "app.py": "import middle"},
    ],
)
def test_a_module_of_theirs_with_one_of_our_names_is_named_as_the_clash(project, sources, team, name):
    __import__(name)
    project({path.replace("{}", name): source.replace("{}", name) for path, source in sources.items()})

    with pytest.raises(UsageError, match=f"Your module '{name}'.*Rename your module"):
        import_team(team)


def test_such_a_name_works_when_nothing_imports_it(project):
    folder = project(
        {"research.py": "from space.part import team", "space/part.py": "team = 7", "tui.py": ""}
    )

    assert import_team(f"{folder}/research.py:team") == 7
    assert sys.modules["research"].__path__
