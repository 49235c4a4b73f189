"""A team file's searches when they are answered from a stored run, which needs no server."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from research.run.events import HANDOFF_TOOL, RESEARCH_TOOL, REVIEW_TOOL
from research.run.state import RunState
from research.sources import prompt_blocks
from research.sources.passages import Found, Passage, SourceTool
from research.sources.pool import SourcePool
from research.teams.definition import MCP_TOOLS


def stored_mcp_tools(states: Sequence[RunState], pool: SourcePool) -> list[SourceTool]:
    """Those that a stored run's agents were offered. Only a call that it did not make reaches the servers."""
    for state in states:
        for member in state.shape.agents:
            request = state.request(state.last_call.get(member.name)) if MCP_TOOLS in member.tools else None
            specs = [spec for spec in request.tools if not _is_ours(spec, member.tools)] if request else []
            if specs:
                return [_tool(spec, pool) for spec in specs]
    return []


def found_in(result: str, failed: bool) -> Found:
    """Reads a search's result back, so that its passages are numbered for this run."""
    blocks = [(block.attributes, block.text) for block in prompt_blocks.read("source", result)]
    numbers = Counter(url for url, _ in {(it.get("url"), it.get("id")) for it, _ in blocks} if url)
    passages = (
        Passage(it.get("title", ""), it.get("url"), text, it.get("published"), numbers[it.get("url", "")] > 1)
        for it, text in blocks
    )
    return Found(tuple(passages), remark=result.partition("<sources>\n")[0].strip(), failed=failed)


def _is_ours(spec: dict[str, Any], declared: Sequence[str]) -> bool:
    return spec["name"] in (*declared, HANDOFF_TOOL, REVIEW_TOOL, RESEARCH_TOOL)


def _tool(spec: dict[str, Any], pool: SourcePool) -> SourceTool:
    name = spec["name"]
    schema, call = spec["inputSchema"]["json"], partial(_call, pool, name)
    return SourceTool(name, spec["description"], schema, call, is_local=pool.is_local)


async def _call(pool: SourcePool, name: str, arguments: dict[str, Any]) -> Found:
    await pool.connect()
    if tool := next((tool for tool in pool.mcp_tools() if tool.name == name), None):
        return await tool.call(arguments)
    return Found(outages=pool.outages(), remark=f"No server offers {name} now.", failed=True)
