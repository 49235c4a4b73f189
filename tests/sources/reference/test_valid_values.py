import pytest

from research.sources.reference.valid_values import Verdict, verdict

RUNTIMES = "Runtime: Valid values: nodejs20.x, python3.9, python3.12, dotnet8, ruby3.3, go1.x."


@pytest.mark.parametrize(
    ("question", "value", "listed"),
    [
        ("Does Lambda support Python 3.12 yet?", "python3.12", True),
        ("Is Node.js 20 available on Lambda?", "nodejs20.x", True),
        ("Can I use .NET 8 in a Lambda function?", "dotnet8", True),
        ("Does Lambda support Go?", "go1.x", True),
        ("Does Lambda support Ruby?", "ruby3.3", True),
        ("LambdaはPython 3.12に対応していますか？", "python3.12", True),
        ("Does Lambda support Python 3.1?", "Python 3.1", False),
        ("Does Lambda support the COBOL runtime?", "COBOL", False),
    ],
)
def test_a_list_says_yes_and_no(question, value, listed):
    assert verdict(question, "CreateFunction", RUNTIMES) == Verdict("Runtime", value, listed)


@pytest.mark.parametrize(
    "question",
    [
        "Does Lambda support Python 3.12 with SnapStart?",
        "Does Lambda support WebSockets?",
        "Why is Python 3.12 slow in Lambda?",
    ],
)
def test_a_list_does_not_speak_for_more_than_it_holds(question):
    judged = verdict(question, "CreateFunction", RUNTIMES)
    assert not (judged and judged.settles)
