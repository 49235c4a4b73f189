"""Uses a SourcePool as a question does."""

import asyncio

KNOWLEDGE_SEARCH = "aws___search_documentation"
# In seconds. No test reaches it by waiting, however slow the machine; the `outwait` fixture skips past it.
DEADLINE = 1000


def tools(pool):
    return {tool.name: tool for tool in pool.mcp_tools()}


async def ask(pool, phrase="SQS FIFO throughput"):
    """What a question does: connect, then call the first search tool."""
    await pool.connect()
    return await pool.mcp_tools()[0].call({"search_phrase": phrase})


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)
