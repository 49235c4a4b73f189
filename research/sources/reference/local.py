"""Runs the reference in this process, since starting it as an MCP server takes longer than a question."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from pydantic import ValidationError, create_model

from research.config.errors import UsageError
from research.probe.plain import plain_data
from research.sources.mcp.results import McpCall, read_text
from research.sources.passages import Found, Health, HealthState
from research.sources.reference import index_cache
from research.sources.reference.search import ReferenceTools
from research.text.display import counted

log = logging.getLogger(__name__)


class LocalTool:
    """A function, described and checked as the MCP SDK would."""

    def __init__(self, function: Callable[..., str]) -> None:
        self.name = function.__name__
        self.description = function.__doc__
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in inspect.signature(function).parameters.items()
        }
        self._function = function
        self._arguments = create_model(f"{self.name}Arguments", **fields)
        self.input_schema = self._arguments.model_json_schema()

    def run(self, call: McpCall) -> Found:
        try:
            return read_text(self._function(**dict(self._arguments.model_validate(call.arguments))), call)
        except Exception as error:
            if not isinstance(error, UsageError | ValidationError):
                log.exception("%s broke", self.name)
            return read_text(f"Error executing tool {self.name}: {error}", call, is_error=True)


class LocalReference:
    """It has the interface of a `Connection`, so the pool treats both alike. A child builds its index."""

    timed_out = False

    def __init__(self, name: str, on_change: Callable[[], None]) -> None:
        self.name = name
        self.health: Health | None = None
        self._reference = ReferenceTools()
        self.tools = [LocalTool(function) for function in self._reference.all]
        self._on_change = on_change
        self._thread = ThreadPoolExecutor(1, "reference")
        self._opening: asyncio.Task[None] | None = None
        self._closed = False

    @property
    def is_up(self) -> bool:
        return not self._closed and self.health is not None and self.health.state == "up"

    @property
    def outage(self) -> Health | None:
        return self.health if self.health and self.health.state == "down" else None

    async def open(self) -> None:
        """Returns when it is up or down. Cancelling this leaves the attempt running."""
        if self._closed or self.is_up:
            return
        if self._opening is None or self._opening.done():
            self._opening = asyncio.create_task(self._open())
            if self.health is None:
                self._report("connecting")
        await asyncio.wait([self._opening])

    async def call(self, tool: str, arguments: dict[str, Any]) -> Found:
        if not self.is_up:
            return Found.unavailable(self.name, self.outage)
        run = next(each.run for each in self.tools if each.name == tool)
        return await asyncio.wrap_future(
            self._thread.submit(run, McpCall(self.name, tool, plain_data(arguments)))
        )

    async def close(self) -> None:
        if self.is_up:
            self._thread.submit(self._reference.index.close)
        self._closed = True
        self._thread.shutdown(wait=False)
        if self._opening:
            self._opening.cancel()
            await asyncio.wait([self._opening])

    async def _open(self) -> None:
        try:
            await index_cache.ensure_index(partial(self._report, "connecting", "Building its index."))
            await asyncio.wrap_future(self._thread.submit(lambda: self._reference.index))
        except Exception as error:
            log.warning("%s is down.", self.name, exc_info=True)
            self._report("down", f"Its index could not be built: {error}")
        else:
            names = ", ".join(tool.name for tool in self.tools)
            self._report("up", f"{counted(len(self.tools), 'tool')}: {names}.")

    def _report(self, state: HealthState, detail: str = "", progress: float | None = None) -> None:
        self.health = Health(self.name, "docs", state, detail, progress)
        self._on_change()
