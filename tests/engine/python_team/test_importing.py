"""Importing the file or module that --team names."""

import pytest

from research.config.errors import UsageError
from tests.support.scripted import ask

SAYS = "from tests.support.scripted_model import agent\nsays = lambda text: agent('solo', str(text))\n"


@pytest.fixture
def write(project):
    def write(sources):
        for name, source in {"saying.py": SAYS, **sources}.items():
            project.write(name, "", prelude="")
            (project.folder / name).write_text(source, encoding="utf-8", newline="")
        return project.folder

    return write


async def answer_of(team):
    return (await ask(team)).events[-1].answer


async def test_a_file_imports_its_neighbours_and_does_not_run_its_main_block(write, monkeypatch):
    lines = ["\ufefffrom saying import says", "from prompts import NAME", "team = says(NAME)"]
    app = "\r\n".join([*lines, "if __name__ == '__main__':", "    team = 0", ""])
    folder = write({"app.py": app, "prompts.py": "NAME = '記者'"})
    monkeypatch.chdir("/")

    assert await answer_of(f"{folder}/app.py:team") == "記者"


async def test_a_file_that_its_neighbour_imports_back_runs_once(write):
    app = "from saying import says\nopen('loads', 'a').write('x')\nimport parts\nteam = says('Hi.')"
    folder = write({"app.py": app, "parts.py": "import app"})

    assert (await answer_of("app.py:team"), (folder / "loads").read_text()) == ("Hi.", "x")


async def test_a_module_in_a_package_may_import_relatively_and_the_file_form_points_there(write):
    b = "from saying import says\nteam = says(7)"
    write({"pkg/__init__.py": "", "pkg/a.py": "from .b import team", "pkg/b.py": b})

    assert await answer_of("pkg.a:team") == "7"
    with pytest.raises(UsageError, match=r"--team package\.module:team"):
        await ask("pkg/a.py:team")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef broken(:\n", r"app.py, line 2: SyntaxError"),
        ("\n\nimport not_installed", r"app.py, line 3: ModuleNotFoundError.*Install it in /"),
        ("import json\njson.loads('{')", r"app.py, line 2: JSONDecodeError"),
        ("import strands\nstrands.Agent(nme='x')", r"app.py, line 2: TypeError"),
        ("import parts", r"parts.py, line 1: KeyError: 'KEY'"),
        ("raise SystemExit('Set KEY.')", r"app.py, line 1: SystemExit: Set KEY\. Correct"),
        ("def build(): ...\nfrom os import getcwd", r"has no 'team'. Valid choices: build\.$"),
        (
            "import os\nprint('No licence.')\nos._exit(4)",
            r"exited with code 4\. It last printed: No licence\.",
        ),
    ],
)
async def test_a_file_that_fails_gets_its_own_error_and_line(write, source, message):
    write({"app.py": source, "parts.py": "{}['KEY']"})

    with pytest.raises(UsageError, match=message):
        await ask("app.py:team")


@pytest.mark.parametrize("team", ["app.py:team", "app:team", "research/main.py:team"])
async def test_its_modules_may_have_the_names_of_ours(write, team):
    app = "import research.part, styles, tui\nfrom saying import says\n"
    app += "team = says(research.part.x + styles.x + tui.x)"
    main = "import sys\nsys.path.insert(0, '')\nfrom app import team"
    own = {"research/__init__.py": "", "research/part.py": "x = 1", "styles.py": "x = 2", "tui.py": "x = 4"}
    write({"app.py": app, "research/main.py": main, **own})

    assert await answer_of(team) == "7"


async def test_a_file_named_like_a_loaded_module_replaces_nothing(write):
    write({"json.py": "import json\nfrom saying import says\nteam = says(json.dumps([1]))"})

    assert await answer_of("json.py:team") == "[1]"
