"""Takes the place of the review in a run with no language model.

Nothing in such a run can know that a passage answers. So the reviewer gives no score, and only reports which
sources match the words of the question.
"""

from strands import Agent, tool
from strands.hooks import AfterToolsEvent

from research.run import events as ev
from research.teams.rules.review import ReviewLoop


class MatchLoop(ReviewLoop):
    """Records what the reviewer found to match, and sends the work back if other words can be tried."""

    def attach(self, agent: Agent) -> None:
        @tool(name=ev.MATCH_TOOL)
        async def report_matches(sources: list[int], gaps: list[str], search_again: bool) -> str:
            """Say what matches the question. This ends your turn.

            Args:
                sources: The ids of the sources that match closely.
                gaps: The questions that have no close match.
                search_again: Whether there are other words to search with.
            """
            self._journal.emit(ev.Matched(self._reviewer, tuple(sources), tuple(gaps), search_again))
            return "Recorded."

        def end_visit(event: AfterToolsEvent) -> None:
            event.end_turn = self.verdict()

        agent.tool_registry.register_tool(report_matches)
        agent.add_hook(end_visit, AfterToolsEvent)

    @property
    def _matched(self) -> ev.Matched | None:
        visit = self._state.latest.get(self._reviewer)
        return visit.matched if visit else None

    @property
    def sends_back(self) -> bool:
        # Only the first round asks for another, so the limit matters only if it is one.
        return bool(self._matched and self._matched.search_again and self._most_rounds > 1)

    def verdict(self) -> str:
        matched = self._matched
        if matched is None:
            return "They were not matched against the question."
        ids = ", ".join(f"[{number}]" for number in matched.sources)
        close = ids and f"Close matches: {ids}."
        gaps = ", ".join(f"“{gap}”" for gap in matched.gaps)
        return " ".join(filter(None, (close, gaps and f"No close match for {gaps}.")))
