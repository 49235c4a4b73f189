"""The config file, the variables and the flags."""

import re
import tomllib

import msgspec
import pytest

from research.config import limits, paths
from research.config.errors import UsageError
from research.config.settings import Settings, load_settings
from tests.support.scripted import ROOT

FIXTURE = (ROOT / "tests" / "fixtures" / "config-format-1.toml").read_text(encoding="utf-8")


def loaded(text, encoding="utf-8", **flags):
    paths.config_file().write_bytes(text.encode(encoding))
    return load_settings(**flags)


def as_data(settings):
    return msgspec.json.decode(msgspec.json.encode(settings))


def keys(data):
    return {key: keys(value) if isinstance(value, dict) else None for key, value in data.items()}


def test_a_config_of_format_1_keeps_its_meaning_and_its_paths_start_beside_it(home):
    beside = {"team": str(home / "teams" / "news.toml"), "mcp_config": str(home / "mcp.json")}

    written = tomllib.loads(FIXTURE) | beside
    written["models"]["context_tokens"] = None

    assert as_data(loaded(FIXTURE)) == written


def test_the_config_in_the_docs_has_every_key_and_the_real_defaults():
    page = (ROOT / "docs" / "reference" / "settings.md").read_text(encoding="utf-8")
    [shown] = re.findall(r"```toml\n(.*?)```", page, re.S)

    assert loaded(shown) == Settings()
    every_key = re.sub(r"^# (\w+ = )", r"\1", shown, flags=re.M)
    assert keys(tomllib.loads(every_key)) == keys(as_data(loaded(every_key)))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: f"\ufeff{text}",
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("[limits]\nrounds", "[Limits]\nROUNDS").replace('"bedrock"', '"Bedrock"'),
        lambda text: text.replace('"bedrock"', '"ｂｅｄｒｏｃｋ"'),
        lambda text: text.replace("= 80", '= "80"').replace("true", '"true"'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(resave):
    assert loaded(resave(FIXTURE)) == loaded(FIXTURE)


def test_flags_win_over_variables_which_win_over_the_file(monkeypatch):
    monkeypatch.setenv("RESEARCH_TUI_MODEL", "from-variable")
    monkeypatch.setenv("RESEARCH_TUI_PROVIDER", "OLLAMA")
    monkeypatch.setenv("RESEARCH_TUI_OFFLINE", "0")

    settings = loaded(FIXTURE, model="from-flag", team=None)

    assert (settings.model, settings.provider) == ("from-flag", "ollama")
    assert (settings.offline, settings.record) == (False, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('provder = "openai"', "'provder' is not known. Did you mean 'provider'"),
        ('provider = "gpt"', "key provider: 'gpt' is not known. Valid choices: .*bedrock"),
        ("[limits]\nrounds = 0", r"key limits.rounds: Expected `int` >= 1"),
        ("[limits]\nrun_seconds = nan", "key limits.run_seconds"),
        ("[models]\nmax_tokens = 0", "key models.max_tokens: .*1"),
        ('feeds = ["file:///etc/passwd"]', "key feeds: .* is not a web address"),
        ("record = true\nRecord = false", "given twice"),
        ("\nteam = aws", "not valid TOML: .*line 2"),
        ('team =\u00a0"aws"', "line 1.*no-break or full-width space"),
        ('```toml\nteam = "aws"\n```', "Delete the lines of backticks"),
        pytest.param("a = " + "[" * 9000, "nested too deeply", id="deep"),
        pytest.param("a = " + "9" * 5000, "not valid TOML", id="long number"),
        pytest.param("#" * (limits.SETTINGS_FILE_BYTES + 1), "limit of 1 MB", id="large"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(text, message):
    with pytest.raises(UsageError, match=f"config.toml.*{message}"):
        loaded(text)


def test_other_mistakes_name_their_origin(monkeypatch, tmp_path):
    with pytest.raises(UsageError, match=r"Cannot read .*absent\.toml"):
        load_settings(tmp_path / "absent.toml")
    with pytest.raises(UsageError, match="Save it again as UTF-8"):
        loaded(FIXTURE, "utf-16")
    monkeypatch.setenv("RESEARCH_TUI_RECORD", "maybe")
    with pytest.raises(UsageError, match="RESEARCH_TUI_RECORD"):
        loaded("")


def test_the_home_variable_moves_every_folder(home):
    places = (paths.config_file, paths.teams_folder, paths.theme_file, paths.runs_folder, paths.cache_folder)

    assert {place().parent for place in (*places, paths.log_file)} == {home}


def test_a_key_that_was_added_under_a_table_is_sent_above_it():
    with pytest.raises(UsageError, match=r"mcp_config does not belong to \[limits\]\. Move it above"):
        loaded('[limits]\ndollars = 0.5\nmcp_config = "mcp.json"\n')


def test_a_home_under_a_user_who_does_not_exist_is_taken_as_a_shell_takes_it(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RESEARCH_TUI_HOME", "~no-such-user/home")

    assert paths.runs_folder() == tmp_path / "~no-such-user" / "home" / "runs"
