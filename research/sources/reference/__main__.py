import asyncio
import os

# This server exports no traces, and some OTEL_ values that are meant for other programs make the MCP SDK's
# import fail.
for name in [name for name in os.environ if name.startswith("OTEL_")]:
    del os.environ[name]

from research.sources.reference.server import serve  # noqa: E402

asyncio.run(serve())
