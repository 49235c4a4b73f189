import asyncio

from research.sources.reference.server import serve

asyncio.run(serve())
