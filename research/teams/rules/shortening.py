"""Records which sources the writer was not shown whole, so that the reader can be told."""

from collections import defaultdict

from research.run.events import EvidenceShortened
from research.run.journal import Journal
from research.sources import prompt_blocks
from research.teams.rules.retries import text_blocks


def record_shortened(journal: Journal, writer: str) -> None:
    """It reads the writer's last request, since both the budget and a model's context size cut passages."""
    state = journal.state
    request = state.request(state.last_call.get(writer))
    shown: dict[str, list[str]] = defaultdict(list)
    for text in text_blocks(request.messages if request else []):
        for block in prompt_blocks.read("source", text["text"]):
            shown[block.attributes.get("id", "")].append(_unspaced(block.text))
    if not shown:
        return  # This writer works from what other agents tell it.
    shortened = []
    for source in state.sources.values():
        # A lone agent gets a page that it reads in parts as several blocks, in their order.
        seen = "".join(shown[str(source.id)])
        if not all(_unspaced(prompt_blocks.inert(passage)) in seen for passage in source.passages):
            shortened.append(source.id)
    if shortened:
        journal.emit(EvidenceShortened(tuple(shortened)))


def _unspaced(text: str) -> str:
    """The budget splits a passage at white space, and joins what it keeps with blank lines."""
    return "".join(text.split())
