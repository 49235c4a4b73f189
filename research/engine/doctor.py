"""Checks credentials, region, each model and each source, and says how to mend what fails."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator

from strands.models import Model
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from research.config import paths
from research.config.errors import UsageError
from research.config.settings import Settings, Tier
from research.models.failures import StreamCutError, advise, model_and_location
from research.models.providers import Models
from research.probe.exceptions import describe_error
from research.probe.models import describe_model
from research.sources.pool import SourcePool
from research.teams.loading import Team, load_team, sources_of
from research.teams.rules.trials import Role, run_trial
from research.teams.status import Diagnosis
from research.text import secrets

_log = logging.getLogger(__name__)
_GREETING: Messages = [{"role": "user", "content": [{"text": "Reply with the word OK."}]}]
# Every team needs a model that accepts tools.
_NO_INPUT = {"json": {"type": "object", "properties": {}}}
_TOOL: ToolSpec = {"name": "ping", "description": "Does nothing.", "inputSchema": _NO_INPUT}


async def diagnose(settings: Settings) -> AsyncIterator[Diagnosis]:
    """Every problem is a check that is not ok, so that one does not hide the next. None holds a secret."""
    try:
        async for check in _checks(settings):
            yield Diagnosis(secrets.redact(check.name), check.ok, secrets.redact(check.detail))
    except Exception as error:
        _log.exception("A check broke")
        problem = f"{type(error).__name__}: {error}. The details are in {paths.log_file()}."
        yield Diagnosis("doctor", False, secrets.redact(problem))


async def check_credentials(models: Models) -> Diagnosis:
    try:
        return Diagnosis("credentials", True, await asyncio.to_thread(models.factory.credentials))
    except Exception as error:
        advice = advise(describe_error(error), describe_model(models.model("fast")))
        return Diagnosis("credentials", False, advice)


async def _checks(settings: Settings) -> AsyncIterator[Diagnosis]:
    team = None
    try:
        team = load_team(settings.team)
    except UsageError as error:
        yield Diagnosis("team", False, str(error))
    if team and not team.definition:
        yield Diagnosis(
            "team", True, f"{team.name} keeps its own models and tools, which are not checked here."
        )
    async for check in _check_models(settings, team):
        yield check
    for check in await _check_sources(settings, team) if team else ():
        yield check


async def _check_models(settings: Settings, team: Team | None) -> AsyncIterator[Diagnosis]:
    try:
        models = await asyncio.to_thread(Models, settings)
    except UsageError as error:
        yield Diagnosis("provider", False, str(error))
        return
    if models.info.quotes_only:
        yield _without_a_model(settings, team)
        return
    yield Diagnosis("provider", True, models.label)
    yield (credentials := await check_credentials(models))
    if models.factory.region:
        where = f"{models.factory.region}, from {models.factory.region_origin}"
        yield Diagnosis("region", True, f"{where}. {models.routing}" if models.routing else where)
    if not credentials.ok:
        return
    for caution in await models.look_up_aliases():
        yield Diagnosis("caching", True, caution)
    judges = _judges(team) if models.factory.is_local else {}
    for model_id in dict.fromkeys(models.ids.values()):
        tiers = [tier for tier in models.ids if models.ids[tier] == model_id]
        model = models.model(tiers[0], one_tool_at_a_time=True)
        yield (check := await _check_model(f"model ({', '.join(tiers)})", model))
        for role, tier in judges.items():
            if check.ok and tier in tiers:
                yield await _check_judge(role, model)


def _judges(team: Team | None) -> dict[Role, Tier]:
    """The roles that a local model must pass a test for, and the tier of each."""
    definition = team.definition if team else None
    if not (definition and definition.searches):
        return {}
    if not definition.reviewer:
        return {"checker": definition.checker_tier}
    return {"reviewer": definition.agents[definition.reviewer].tier, "checker": definition.checker_tier}


def _without_a_model(settings: Settings, team: Team | None) -> Diagnosis:
    if settings.provider != "auto":
        reason = "as chosen"
    else:
        reason = "because of --offline" if settings.offline else "because no AWS credentials were found"
    stuck = bool(team and team.definition and team.definition.needs_model)
    outcome = f"the team {settings.team} cannot run on it" if stuck else "you get search results"
    return Diagnosis(
        "provider",
        not stuck,
        f"extractive, {reason}: {outcome}. For a language model on Bedrock, run `aws login` or "
        "set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK (on EC2, give --provider bedrock). "
        "Or give --provider anthropic, openai or ollama.",
    )


async def _check_model(name: str, model: Model) -> Diagnosis:
    described = describe_model(model)
    started = time.monotonic()
    try:
        await _wait_for_first_token(model)
    except Exception as error:
        return Diagnosis(
            name, False, f"{model_and_location(described)}: {advise(describe_error(error), described)}"
        )
    return Diagnosis(
        name, True, f"{model_and_location(described)} answered in {time.monotonic() - started:.1f} s"
    )


async def _check_judge(role: Role, model: Model) -> Diagnosis:
    try:
        result = await run_trial(role, model)
    except Exception as error:
        return Diagnosis(role, False, advise(describe_error(error), describe_model(model)))
    return Diagnosis(
        role, result.passed, str(result) if result.passed else f"{result} A larger model may pass."
    )


async def _wait_for_first_token(model: Model) -> None:
    """Hangs up at the first token, so that a talkative model costs no more than a terse one."""
    hang_up = threading.Event()
    try:
        async for event in model.stream(_GREETING, [_TOOL], cancel_signal=hang_up):
            if "contentBlockDelta" in event or "messageStop" in event:
                return
    finally:
        hang_up.set()
    raise StreamCutError


async def _check_sources(settings: Settings, team: Team) -> list[Diagnosis]:
    try:
        servers, feeds = sources_of(team, settings)
    except UsageError as error:
        return [Diagnosis("sources", False, str(error))]
    pool = await asyncio.to_thread(SourcePool, settings, servers, feeds, lambda health: None)
    try:
        return [Diagnosis(s.name, s.state == "up", s.detail or s.state) for s in await pool.check()]
    finally:
        await pool.close()
