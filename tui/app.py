"""The application for asking questions. It joins the dashboard to the engine's session."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual import on, work

from research.config.errors import NoModelError, UsageError
from research.config.settings import PROVIDERS, Tier
from research.engine.session import Session
from research.models.catalog import provider_info
from research.run.event_source import EventSource, StoredRun
from research.run.state import Run
from research.store import history
from research.teams.loading import describe_team, named_teams
from research.text import secrets
from tui.dashboard_app import DashboardApp
from tui.rendering.wording import team_name
from tui.screens.dashboard import DashboardScreen
from tui.widgets.question_box import QuestionBox

if TYPE_CHECKING:
    from tui.screens.chooser import Choices

_IN_USE = "In use. "


class ResearchApp(DashboardApp):
    def __init__(self, session: Session, run: Run | None = None) -> None:
        super().__init__()
        self._session = session
        self._opened = run
        self._models_used: dict[str, list[str]] = defaultdict(list)

    def get_default_screen(self) -> DashboardScreen:
        self.dashboard = DashboardScreen(self._session.status)
        return self.dashboard

    def on_ready(self) -> None:
        self._session.listener = lambda _: self.call_later(self._show_team)
        self._session.console.has_user = True
        if self._opened:
            self.run_worker(self.open(self._opened))
        else:
            self._session.warm_up()
        self.dashboard.recall_questions()

    @on(QuestionBox.Answered)
    def _answer(self, event: QuestionBox.Answered) -> None:
        self._session.answer(f"{event.text}\n")

    @on(QuestionBox.Submitted)
    def _submit(self, event: QuestionBox.Submitted) -> None:
        if self.dashboard.live:
            self.notify("A run is going. Your question stays in the box; Esc stops the run.")
            self.dashboard.question_box.restore(event.question)
        else:
            self.dashboard.start(event.question, partial(self._ask, event.question))

    def _ask(self, question: str) -> EventSource:
        runs = [each.source.run for each in self.dashboard.player.playbacks] or [None]
        first, last = runs[0], runs[-1]
        # A stored conversation goes on with its own team, unless that would load a file that the run names.
        team = first.started.team if first and first.started.team in named_teams() else None
        self._session.configure(team, self.dashboard.pause_mode)
        return self._session.ask(question, last.state() if last else None)

    @on(DashboardScreen.AskFullTeam)
    def _ask_full_team(self, event: DashboardScreen.AskFullTeam) -> None:
        begin = partial(self._session.ask_full_team, event.run, self.dashboard.pause_mode)
        self.dashboard.start(event.run.started.question, begin)

    @on(DashboardScreen.NewConversation)
    def _new_conversation(self) -> None:
        if not self._session.team.definition:  # Its next process starts while the question is typed.
            self._session.warm_up()

    @on(DashboardScreen.Reload)
    def _reload(self, event: DashboardScreen.Reload) -> None:
        self.clear_notifications()
        if run := event.run:
            self.dashboard.start(
                run.started.question,
                partial(self._session.repeat, run, self.dashboard.pause_mode, event.tools),
            )
        elif not self.dashboard.live:
            self._switch_team(self.dashboard.team.name, afresh=True)

    def action_teams(self) -> None:
        choices = {
            name: (team_name(name), _IN_USE * (name == self.dashboard.team.name) + describe_team(name))
            for name in self.dashboard.known_teams
        }
        self._choose("Choose a team. This starts a new conversation", choices, self._switch_team)

    def action_providers(self, prompt: str = "Choose a provider") -> None:
        if self._can_switch_models():
            current = self._session.status.provider
            choices = {
                name: (name, _IN_USE * (name == current) + provider_info(name).description)
                for name in PROVIDERS
                if name != "auto"
            }
            # As on the command line, --offline is about sources and does not overrule a provider by name.
            offline = ". --offline does not block it" if self._session.settings.offline else ""
            self._choose(prompt + offline, choices, self._switch_models)

    @work(exclusive=True, group="choosing a model")
    async def action_models(self) -> None:
        if not self._can_switch_models():
            return
        try:
            models = await self._session.models()
        except NoModelError:
            self._choose_model(self._session.settings.provider, {})
        except UsageError as error:
            self._refuse(f"{error} Or switch provider.")
        else:
            if models.info.quotes_only:
                self.action_providers("No model is in use. Choose a provider first")
            else:
                self._choose_model(models.provider, {**models.tier_ids})

    def _choose_model(self, provider: str, by_tier: dict[Tier, str]) -> None:
        current, used = (self._session.settings.model or "") if by_tier else None, self._models_used[provider]
        used += [current] if current and current not in used else []
        about = {"": "Each agent gets the model of its tier."} if by_tier and all(by_tier.values()) else {}
        for model in filter(None, (*by_tier.values(), *used)):
            tiers = " and ".join(tier for tier, each in by_tier.items() if each == model)
            about[model] = f"For every agent, not only the {tiers} ones." if tiers else "For every agent."
        choices = {each: (each or "by tier", _IN_USE * (each == current) + about[each]) for each in about}
        label = provider_info(provider).label
        prompt = (
            f"Choose a model on {label}, or type any id"
            if choices
            else f"{label} has no default model. Type a model's id"
        )
        self._choose(prompt, choices, partial(self._switch_models, provider), f"Use this id on {label}.")

    @work
    async def _switch_models(self, provider: str, model: str | None = None) -> None:
        self.clear_notifications()
        self.notify(f"Switching to {provider_info(provider).label}…", timeout=60)
        try:
            await self._session.switch_models(provider, model)
        except NoModelError:
            self.clear_notifications()
            self._choose_model(provider, {})
        except UsageError as error:
            names_a_variable = re.search(r"[Ss]et [A-Z]+_[A-Z]", str(error))
            restart = " A new variable needs a restart." if names_a_variable else ""
            self._refuse(f"Not switched. {error}{restart}")
        else:
            self.clear_notifications()
            self.notify(secrets.redact(f"Switched to {self._session.status.models}."))

    def _can_switch_models(self) -> bool:
        if self._session.team.definition is None:
            self.notify("A Python team has its own models. Change them in its code, or switch team.")
        return self._session.team.definition is not None

    def action_doctor(self) -> None:
        from tui.screens.reports import DoctorScreen

        if not self.in_dialog:
            self.clear_notifications()
            self.push_screen(DoctorScreen(self._session.diagnose()))

    def _choose(
        self, prompt: str, choices: "Choices", choose: Callable[[str], object], typed: str = ""
    ) -> None:
        from tui.screens.chooser import Chooser

        if not self.in_dialog:
            self.clear_notifications()
            self.push_screen(Chooser(self.screen, prompt, choices, choose, typed))

    def _refuse(self, reason: str) -> None:
        self.clear_notifications()
        self.notify(secrets.redact(reason), severity="error", timeout=15)

    def _switch_team(self, name: str, afresh: bool = False) -> None:
        try:
            self._session.switch_team(name, afresh)
        except UsageError as error:
            self._refuse(str(error))
        else:
            self.clear_notifications()
            self._show_team()
            self.dashboard.clear_conversation()

    def _show_team(self) -> None:
        self.dashboard.set_team(self._session.status)

    async def open(self, run: Run) -> None:
        runs = await asyncio.to_thread(history.conversation_up_to, run)
        self.dashboard.open([StoredRun(each, self._session.rerun) for each in runs])
