"""A watched program's output, as the dashboard keeps it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.run.program import OUTPUT_CHARACTERS, ProgramOutput, command_label
from research.text import secrets
from tui.rendering.wording import team_name

SECRET = "sk-0a1b2c3d4e5f"
PIECES = ["word", "語", " ", "\n", "\r\n", "\r", "\x1b[31m", "\x1b]0;title\x07", "\x1b[2K", SECRET]


def output_of(*chunks):
    output = ProgramOutput()
    for chunk in chunks:
        output.add(chunk)
    return output


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(1, 9))
def test_it_reads_the_same_however_it_is_cut_and_never_shows_a_secret_or_its_start(text, size):
    secrets.remember(SECRET)
    output = ProgramOutput()
    for at in range(0, len(text), size):
        output.add(text[at : at + size])
        assert SECRET[:5] not in output.text + output.prompt

    assert output.text == output_of(text).text
    assert not {"\x1b", "\r"} & set(output.text)


def test_a_progress_line_shows_only_its_last_state():
    assert output_of("\x1b[1m10%\r", "50%\r100%\r\n", "done").text == "100%\ndone"


@pytest.mark.parametrize(
    ("printed", "prompt"),
    [("Hello\r\n> ", ">"), ("Your name?\r\n", "Your name?"), ("GET / 200 OK\r\n", ""), ("", "")],
)
def test_the_prompt(printed, prompt):
    assert output_of(printed).prompt == prompt


@pytest.mark.parametrize("end", ["\n", ""])
def test_only_the_end_of_a_flood_is_kept(end):
    text = output_of(*(f"{'x' * 10_000}{number}{end}" for number in range(200))).text

    assert len(text) <= OUTPUT_CHARACTERS
    assert (text.startswith("[earlier output is not kept]"), text.rstrip().endswith("x199")) == (True, True)


def test_a_label_drops_folders_but_keeps_code_whole():
    assert team_name(command_label(("/usr/bin/python", "src/app.py")), True) == "python app.py"
    assert team_name(command_label(("/usr/bin/python", "-c", "print(1/2)")), True) == "python -c 'print(1/2)'"
