"""The limit on cost, which `limits.dollars` or `--max-cost` sets. It is asked before each model call."""

import threading
from dataclasses import dataclass

from research.config.settings import Limits, LimitsWithMaxCost
from research.models.prices import cost, priced
from research.probe import facts
from research.run.events import Usage
from research.text.labels import Label, label

_FLAG = "--max-cost"


@dataclass(frozen=True)
class CostLimit:
    dollars: float
    setting: str = _FLAG
    """How the user set it, and so how they can raise it."""

    @classmethod
    def of(cls, limits: Limits) -> "CostLimit | None":
        setting = _FLAG if isinstance(limits, LimitsWithMaxCost) else "limits.dollars"
        return cls(limits.dollars, setting) if limits.dollars else None

    def reached(self, spent: Usage) -> Label | None:
        if (spent.cost_usd or 0) < self.dollars:
            return None
        limit = f"${self.dollars:g}"
        if self.setting == _FLAG:
            return label("max_cost_reached", limit=limit)
        return label("limit_reached", limit=limit, setting="dollars")

    def why_blind(self, spent: Usage, model: facts.Model | None) -> str:
        """Why it could not stop the spending if this model were called. Empty if it could."""
        if spent.cost_usd is None:
            unpriced = "an earlier call"
        elif model and cost(model, Usage()) is None:
            unpriced = model["id"]
        else:
            return ""
        return f"The price of {unpriced} is unknown, so {self.setting} cannot stop this run."


class Allowance:
    """What other processes may spend between them. It answers their probes, from any thread.

    It keeps a sum of its own, since a limit may span many runs, and calls that belong to none.
    """

    def __init__(self, dollars: float) -> None:
        self.refusal = ""
        """The reason for the first call that it refused."""
        self._limit = CostLimit(dollars)
        self._spent = Usage()
        self._lock = threading.Lock()

    def answer(self, fact: facts.CostFact) -> facts.Refusal | None:
        with self._lock:
            try:
                reason = self._take(fact)
            except (LookupError, TypeError, AttributeError):  # A model of the program's may report anything.
                self._spent += Usage(cost_usd=None)
                reason = self._reason(None)
            if fact["fact"] == "may_call":
                self.refusal = self.refusal or reason
        return {"kind": "refusal", "reason": reason} if reason else None

    def _take(self, fact: facts.CostFact) -> str:
        if fact["fact"] == "may_call":
            return self._reason(fact["model"])
        self._spent += priced(fact["usage"], fact["model"])
        return ""

    def _reason(self, model: facts.Model | None) -> str:
        if reached := self._limit.reached(self._spent):
            return reached.english
        blind = self._limit.why_blind(self._spent, model)
        return blind and f"{blind} Use a model whose price is known, or leave out --max-cost."
