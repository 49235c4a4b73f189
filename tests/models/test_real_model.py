"""Three questions on a real language model. Opt in by naming an Ollama server on loopback:

REAL_MODEL_HOST=127.0.0.1:11434 REAL_MODEL=smol pytest -s tests/models/test_real_model.py
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("REAL_MODEL_HOST" not in os.environ, reason="REAL_MODEL_HOST is not set")

# For a small model on a CPU, which reads about 13 tokens a second.
CONFIG = """
[models]
max_tokens = 256
[sources]
budget_characters = 1200
[limits]
rounds = 1
model_calls = 20
"""


@pytest.mark.parametrize(
    ("question", "service"),
    [
        ("What is the longest visibility timeout of an SQS message?", "sqs"),
        ("How big can /tmp be in Lambda?", "lambda"),
        ("Can I do strongly consistent reads on a DynamoDB global secondary index?", "dynamodb"),
    ],
)
def test_a_real_model_ends_in_an_honest_status_with_real_sources(home, monkeypatch, question, service):
    monkeypatch.setenv("OLLAMA_HOST", os.environ["REAL_MODEL_HOST"])
    (home / "config.toml").write_text(CONFIG)
    options = ["--provider", "ollama", "--model", os.environ.get("REAL_MODEL", "smol"), "--offline", "--json"]
    done = subprocess.run(
        [Path(sys.executable).with_name("research-tui"), "ask", question, *options], capture_output=True
    )
    events = [json.loads(line) for line in done.stdout.splitlines()]
    end, counts = events[-1], Counter(event["type"] for event in events)
    seconds = end["time"] - events[0]["time"]
    print(f"\n{question}\n{end['status']}: {end['reason']}\n{end['answer']}")
    print(f"{counts['model_finished']} calls, {counts['evidence']} sources, {seconds:.0f} s")

    assert (end["status"], done.returncode) in (("completed", 0), ("partial", 3))
    urls = [source["url"] for source in end["sources"]]
    assert urls == [event["url"] for event in events if event["type"] == "evidence"]
    assert any(url.startswith(f"https://docs.aws.amazon.com/goto/WebAPI/{service}") for url in urls)
    if end["status"] == "completed":
        assert [event for event in events if event["type"] == "review"][-1]["answered"] == "fully"
        assert not any(event.get("kind") == "unverified_citation" for event in events)
    else:
        assert end["reason"] in end["answer"]
