"""Team files: what they mean, where they are found, and what a mistake in one says."""

from pathlib import Path

import pytest

from research.config.errors import UsageError
from research.config.settings import WHATS_NEW_FEED, Settings
from research.teams.loading import load_team, named_teams, sources_of

# A file as the first release read it. Never edit it: users have files like it.
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "team-format-1.toml"
TEXT = FORMAT_1.read_text(encoding="utf-8")


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return load_team(str(tmp_path / "mine.toml"))

    return from_text


def test_a_file_of_format_1_keeps_its_meaning():
    team = load_team(str(FORMAT_1)).definition

    assert (team.kind, team.first, team.draft, team.reviewer) == ("swarm", "scout", "writer", "checker")
    assert (team.review_threshold, team.needs_model, team.orchestrator) == (80, True, None)
    assert [team.targets(name) for name in team.members] == [["writer"], ["checker"], ["scout"]]
    assert [(agent.tier, agent.reads_sources) for agent in team.agents.values()] == [
        ("fast", False),
        ("balanced", True),
        ("balanced", True),
    ]


def test_the_built_in_teams_load():
    kinds = {name: load_team(name).definition.kind for name in named_teams()}

    assert kinds == {
        "aws": "swarm",
        "aws-parallel": "graph",
        "aws-quick": "agent",
        "chat": "agent",
        "editorial": "swarm",
    }
    assert load_team("AWS").shape.edges[0] == ("OrchestratorAgent", "PlanAgent")


def test_the_two_aws_teams_write_and_review_alike():
    swarm, graph = (load_team(name).definition.agents for name in ("aws", "aws-parallel"))

    assert all(swarm[name] == graph[name] for name in ("OrchestratorAgent", "ReviewAgent"))


def test_the_users_folder_adds_teams_but_replaces_none(home):
    (home / "teams").mkdir()
    for name in ("調査.toml", "Loud.TOML", "aws.toml", "notes.txt"):
        (home / "teams" / name).write_text(TEXT)

    assert list(named_teams())[5:] == ["Loud", "調査"]
    assert (load_team("調査").definition.first, load_team("aws").definition.first) == ("scout", "PlanAgent")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace('kind = "swarm"', 'Kind = "Swarm"')
        .replace('"fast"', '"FAST"')
        .replace('"mcp"', '"MCP"'),
        TEXT.replace('["scout", "writer"],', '["Scout", " writer"], ["scout", "writer"],'),
        TEXT.replace("= 80", '= "80"'),
    ],
    ids=["windows", "letter case", "edges", "quoted number"],
)
def test_a_file_as_people_save_it_means_the_same(load, text):
    assert load(text).definition == load_team(str(FORMAT_1)).definition


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '"swarm"',
            '"swam"',
            "key kind: 'swam' is not known. Did you mean 'swarm'? Valid choices: agent, graph",
        ),
        ('kind = "swarm"', "", "Missing the key `kind`"),
        ('kind = "swarm"', "kind = swarm", "(at line 2, column 8)"),
        ("entry =", "entri =", "'entri' is not known. Did you mean 'entry'?"),
        (
            'entry = "scout"',
            'entry = "x"',
            "key entry: 'x' is not known. Valid choices: scout, writer, checker.",
        ),
        ('entry = "scout"', 'entry = "checker"', "key entry: the reviewer cannot go first"),
        ('draft = "writer"', 'draft = "x"', "key draft: 'x' is not known"),
        ('"fast"', '"x"', "key agents.scout.tier: 'x' is not known. Valid choices: balanced, deep, fast."),
        (
            '"mcp"',
            '"rs"',
            "key agents.scout.tools: 'rs' is not known. Did you mean 'rss'? Valid choices: mcp,",
        ),
        ('["mcp", "search_feeds"]', '"mcp"', "key agents.scout.tools: Expected `array`"),
        ('prompt = "Search', '# "', "key agents.scout: Missing the key `prompt`"),
        ("= 80", "= 101", "key review_threshold: Expected `int` <= 100"),
        (
            '["scout", "writer"]',
            '["scout", "x"]',
            "key edges: 'x' is not known. Valid choices: scout, writer",
        ),
        ('["scout", "writer"]', '["scout"]', "key edges[0]: Expected `array` of length 2"),
        ('["scout", "writer"]', '["scout", "scout"]', "key edges: scout cannot hand off to itself"),
        ('["scout", "writer"]', '["scout", "checker"]', "key edges: no route leads from scout to writer"),
        ('["writer", "checker"]', '["scout", "checker"]', "key edges: no route leads from writer to checker"),
        ('"mcp"', '"submit_review"', "only one agent may have submit_review, not scout, checker"),
        ('"mcp"', '"execute_swarm_search"', "key agents.scout.tools: execute_swarm_search must be its only"),
        ("[agents.writer]", "[agents.Scout]", "must differ by more than letter case"),
        ('"swarm"', '"agent"', "kind 'agent' has one agent and no reviewer"),
        ("https://aws.amazon.com", "file://", "key feeds: 'file:///blogs/aws/feed/' is not a web address"),
        ("format = 1", 'Format = "2"\nnovelty = true', "has format 2, newer than this version"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_choices(load, tmp_path, old, new, message):
    with pytest.raises(UsageError) as raised:
        load(TEXT.replace(old, new))

    assert str(raised.value).startswith(str(tmp_path / "mine.toml"))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("head", "count", "message"),
    [
        ('kind = "graph"', 2, "a graph needs edges"),
        ('kind = "graph"\nedges = [["0", "1"], ["1", "0"]]', 2, "never ends"),
        ('kind = "swarm"', 21, r"it has 21 agents, and the limit is 20\. Remove some\.$"),
        ('kind = "swarm"\n[agents]', 0, "it has no agent"),
    ],
)
def test_a_team_that_could_not_run_is_refused(load, head, count, message):
    with pytest.raises(UsageError, match=message):
        load(head + "".join(f'\n[agents.{number}]\nprompt = "Work."' for number in range(count)))


def test_a_file_in_another_encoding_says_so(load):
    with pytest.raises(UsageError, match="Save it again as UTF-8"):
        load(TEXT, "utf-16")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nope", "Valid choices: aws, aws-parallel, aws-quick, chat, editorial. Or give FILE.toml"),
        ("absent.toml", "Cannot read .*absent.toml"),
        ("app.py", "as in --team app.py:swarm"),
        ("absent.py:swarm", "There is no file"),
    ],
)
def test_a_team_that_is_not_there_says_what_would_do(name, message):
    with pytest.raises(UsageError, match=message):
        load_team(name)


def test_options_win_over_the_files_sources_and_the_file_over_the_defaults(tmp_path):
    team = load_team(str(FORMAT_1))
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"other": {"command": "serve"}}}')
    chosen = Settings(mcp_config=str(tmp_path / "mcp.json"), feeds=("https://a.example/feed",))

    def names(team, settings):
        servers, feeds = sources_of(team, settings)
        return servers and [server.name for server in servers], feeds

    assert names(load_team("aws"), Settings()) == (None, (WHATS_NEW_FEED,))
    assert names(team, Settings()) == (["docs"], ("https://aws.amazon.com/blogs/aws/feed/",))
    assert names(team, chosen) == (["other"], chosen.feeds)
    assert names(team, Settings(offline=True))[1] == ()
    assert names(load_team("chat"), chosen) == ((), ())


def test_a_mistake_in_a_server_names_the_team_file(load):
    (server,), _ = sources_of(load(TEXT.replace("https://docs.example.com", "docs")), Settings())

    assert "mine.toml, server 'docs', key url: this is not a web address" in server.problem
