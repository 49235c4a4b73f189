"""When the account may not use a default model, the nearest tier's stands in for the rest of the run."""

from collections.abc import Callable
from functools import partial

from strands import Agent
from strands.hooks import AfterModelCallEvent, BeforeModelCallEvent
from strands.models import Model

from research.config.settings import Tier
from research.models.failures import brief, next_step, refuses_model
from research.models.providers import Models
from research.probe.exceptions import describe_error
from research.probe.models import describe_model
from research.run.events import Notice, Retrying
from research.run.journal import Journal


class Fallbacks:
    """Each run tries the defaults again, so that a mended account needs no restart."""

    def __init__(self, models: Models, journal: Journal) -> None:
        self._models = models
        self._journal = journal
        self._refused: dict[str, str] = {}
        """Why each model was, and the next step."""

    def join(self, agent: Agent, tier: Tier, model_of: Callable[[Tier], Model]) -> None:
        def avoid_refused(event: BeforeModelCallEvent) -> None:
            if describe_model(agent.model)["id"] in self._refused:
                agent.model = model_of(self._models.nearest(tier, self._refused) or tier)

        agent.add_hook(avoid_refused, BeforeModelCallEvent)
        agent.add_hook(partial(self._swap_if_refused, tier), AfterModelCallEvent)

    def besides(self, reason: str) -> str:
        """The refusals that the reason for a failure does not name."""
        said = ""
        for model, why in self._refused.items():
            if f" {model} " not in reason:
                said += f" {model} was refused too{'.' if why in reason + said else f': {why}'}"
        return said

    def _swap_if_refused(self, tier: Tier, event: AfterModelCallEvent) -> None:
        if not (event.exception and refuses_model(event.exception)):
            return
        model = describe_model(event.agent.model)
        why = self._refused[model["id"]] = next_step(describe_error(event.exception), model)
        if other := self._models.nearest(tier, self._refused):
            text = f"{self._models.ids[other]} stands in for {model['id']}: {why}"
            self._journal.emit(Notice(text, warning=True))
            self._journal.emit(Retrying(event.agent.name, brief(event.exception)))
            event.retry = True
