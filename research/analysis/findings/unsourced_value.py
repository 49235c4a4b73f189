"""Finds a figure or an id that an agent handed on, and that neither its tools nor its task had given it.

It may have been worked out in a way that is not tried here, or be common knowledge, so this is only a hint.
"""

from collections.abc import Iterator

from msgspec import structs

from research.analysis.findings import advice
from research.analysis.findings.base import Check
from research.run import events as ev
from research.text.display import one_line

_VALUES_NAMED = 5


class UnsourcedValue(Check):
    kind = ev.FindingKind.UNSOURCED_VALUE

    def after(self, event: ev.Event) -> Iterator[ev.Finding]:
        # A team file passes its sources on themselves, and has its answer checked against them.
        if not isinstance(event, ev.Handoff) or event.made_by == "user" or self.state.origin == "team_file":
            return
        # Their patterns are slow to compile, and no command should wait for them to start.
        from research.analysis.findings.forwarding import sources_of
        from research.analysis.findings.values import unsourced

        handoff = self.state.handoffs[-1]
        if not (handoff.sender and (sources := sources_of(self.state, handoff))):
            return
        if found := unsourced(*sources)[:_VALUES_NAMED]:
            values = ", ".join(one_line(each.written, 40) for each in found)
            which = "which is" if len(found) == 1 else "which are"
            detail = f"{event.source} handed on {values}, {which} in none of its tool results or its input."
            evidence = [f"handed on: {found[0].sentence}"]
            evidence += [f"a tool said: {found[0].nearest}"] if found[0].nearest else []
            mend = advice.for_unsourced_value(event.source)
            finding = self.finding_in(handoff.sender, handoff.author, detail, evidence, mend, "hint")
            yield structs.replace(finding, handoff=handoff.number)
