"""Sends each request through the proxy that its own address needs, which a redirect may change."""

import ssl

import httpx2
from socksio import SOCKSError

from research.config.addresses import proxy_for, shown
from research.probe.exceptions import causes
from research.sources.outages import SourceError


class ProxyTransport(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._by_proxy: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = proxy_for(str(request.url))
        if proxy not in self._by_proxy:
            self._by_proxy[proxy] = httpx2.AsyncHTTPTransport(proxy=proxy)
        try:
            return await self._by_proxy[proxy].handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ProxyError, SOCKSError) as error:
            if not proxy or any(isinstance(cause, ssl.SSLError) for cause in causes(error)):
                raise
            raise SourceError(
                f"It could not be reached through the proxy {shown(proxy)}: {error}. "
                f"Check the proxy, or add {request.url.host} to NO_PROXY."
            ) from error

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()
