"""The Answer tab: a welcome, then the run's progress, then its answer as it streams."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

from research.models.catalog import provider_info
from research.run.answers import as_markdown
from research.run.playback import Playback
from research.run.records import ModelCall, Visit
from research.run.text import counted, one_line
from research.teams.status import TeamStatus
from tui.rendering import wording
from tui.rendering.blocks import GAP, Block, Paragraph, paragraphs, source_row, styled
from tui.rendering.markdown_sections import Section, SectionSplitter
from tui.rendering.theme import spinner, status_mark
from tui.widgets.document import Document

ASK_LINK = "ask:"
_QUESTION_SHOWN = 600
_NO_MODEL = (
    "**No language model is in use, so answers are quotations.** For written answers, set up AWS credentials "
    "for Bedrock or start with `--provider`."
)


class Answer(Document):
    def __init__(self) -> None:
        super().__init__(id="answer")
        self._sections = SectionSplitter()
        self._playback: Playback | None = None
        self._body: list[Section] = []
        self._text = ""
        self._next_cut = 0.0
        self._streaming = False

    def show(self, playback: Playback, team: TeamStatus) -> None:
        if not playback.question:
            blocks: list[Block] = list(_welcome(team))
        else:
            blocks = [styled(("❯ ", "active"), (one_line(playback.question, _QUESTION_SHOWN), "strong"))]
            blocks += self._answer_sections(playback)
            if not playback.over:
                blocks += _progress(playback, team)
        streaming = bool(playback.state.draft) and not playback.over
        if playback is not self._playback:
            self.start(blocks, following=streaming)
        else:
            if streaming != self._streaming and not self.scrolled:
                # The end is followed as it is written. Then the top is shown, for a label may be there now.
                self.to_top()
                self.following = streaming
            self.update(blocks)
        self._playback, self._streaming = playback, streaming

    def _answer_sections(self, playback: Playback) -> list[Section]:
        state = playback.state
        text = as_markdown(state, playback.status) if playback.over else state.draft
        # One huge table is cut again whole each time, so the cutting may take only a share of the time.
        due = not playback.live or playback is not self._playback or time.monotonic() >= self._next_cut
        if text != self._text and due:
            began = time.monotonic()
            # Apart from its label, the final text begins as the streamed one did, and is not cut again.
            label = max(text.find(state.draft[:200]), 0) if playback.over and text.startswith(">") else 0
            label *= text[:label].endswith("\n\n")
            self._text = text
            self._body = SectionSplitter().of(text[:label]) + self._sections.of(text[label:])
            if playback.over and playback.status != "completed" and self._body:
                self._body[0] = replace(self._body[0], role=status_mark(playback.status)[1])
            self._next_cut = time.monotonic() + 5 * (time.monotonic() - began)
        return self._body


def _welcome(team: TeamStatus) -> Iterator[Block]:
    if team.watched:
        yield styled(("The answer appears here once the program calls an agent.", "muted"))
        return
    if team.problem:
        yield from (styled(("This team cannot run yet.", "bad")), *paragraphs(team.problem))
        return
    yield styled(("Ask a question below", "name"), (", or click one of these:" if team.examples else ".", ""))
    for example in team.examples:
        yield styled(("❯ ", "active"), one_line(example, 500), indent=1, link=ASK_LINK + example)
    if provider_info(team.provider).quotes_only:
        yield Section(_NO_MODEL)
    for source in team.sources:
        if source.state == "down":
            yield from (GAP, styled(("✗ ", "bad"), one_line(source.detail, 1000)))


def _progress(playback: Playback, team: TeamStatus) -> Iterator[Paragraph]:
    state = playback.state
    answering = state.shape.orchestrator is not None or len(state.shape.agents) < 2
    if state.draft and answering and not state.retries and not state.paused:
        return
    yield GAP
    if state.paused:
        yield styled(("‖ Paused before a handoff.", "warn"))
    for visit in state.running:
        name = (f"{spinner(playback.now)} {wording.short_name(visit.agent)} ", "active")
        if retry := visit.retry:
            left = math.ceil(min(max(retry.time + retry.seconds - playback.now, 0), 9999))
            stop = "; Esc stops" if playback.source.supports("cancel") else ""
            yield styled(name, (f"{one_line(retry.cause)}. Trying again in {left} s{stop}.", "warn"))
        else:
            writing = visit.steps and visit.steps[-1] is state.drafting
            yield styled(name, ("is writing this" if writing else _doing(visit), "muted"))
    if state.awaits_program and not state.paused:
        yield styled(("The program is still at work, and may call another agent.", "muted"))
    elif not state.running and not state.paused:
        done = [source.progress for source in team.sources if source.progress is not None]
        doing = f"Indexing the built-in API reference, once: {done[0]:.0%}" if done else "Getting ready"
        yield styled((f"{spinner(playback.now)} ", "active"), (doing, "muted"))
    if state.draft:
        return
    if state.sources:
        yield from (GAP, styled((f"{counted(len(state.sources), 'source')} so far", "muted")))
    yield from (source_row(source.id, source.title) for source in list(state.sources.values())[-6:])


def _doing(visit: Visit) -> str:
    step = visit.steps[-1] if visit.steps else None
    if step is None or isinstance(step, ModelCall):
        said = step and "".join(step.chunks[-40:])[-120:]
        return f"…{one_line(said)}" if said else "is thinking"
    return f"{one_line(step.started.tool)} {wording.arguments(step.started.input, 100)}"
