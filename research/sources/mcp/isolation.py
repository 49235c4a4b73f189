"""Runs a command in a Linux network namespace that reaches only the TCP services on this machine's loopback.

It is run as a script, with the command as its arguments, and uses only the standard library. Given no
command, it exits with 0 if the system allows such a namespace.

`unshare` and bubblewrap would cut the command off from loopback too, and pasta is seldom installed. A network
namespace belongs to a thread, so here one thread enters it, to start the command and to listen on the ports
that the machine listens on. The main thread stays outside, and passes each connection on.
"""

import asyncio
import ctypes
import fcntl
import ipaddress
import os
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_LISTENING = "0A"
_CHUNK_BYTES = 65_536
# How soon the command can reach a service that starts after it.
_REFRESH_SECONDS = 1.0

Address = tuple[str, int]


def _unshare(kind: int) -> None:
    """`os.unshare` needs Python 3.12."""
    if ctypes.CDLL(None, use_errno=True).unshare(kind):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _enter_user_namespace() -> None:
    """Gains the right to make a network namespace, as the same user. The command does not inherit it."""
    user = os.geteuid()
    group = os.getegid()
    _unshare(_CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _enter_network_namespace() -> None:
    _unshare(_CLONE_NEWNET)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _listening() -> set[Address]:
    """Where the machine's services listen. /proc/net shows the namespace of the main thread."""
    found = set()
    for table in Path("/proc/net").glob("tcp*"):
        with table.open() as rows:
            for row in islice(rows, 1, None):
                _, local, _, state, *_ = row.split()
                if state != _LISTENING:
                    break  # The listeners come first.
                host, port = local.split(":")
                found |= {(each, int(port, 16)) for each in _hosts(host)}
    return found


def _hosts(written: str) -> list[str]:
    """The kernel writes an address as 32-bit words in hex. An IPv6 socket may take IPv4 connections too."""
    words = (int(written[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(written), 8))
    host = ipaddress.ip_address(b"".join(words))
    if isinstance(host, ipaddress.IPv4Address):
        return [str(host)]
    return ["::", "0.0.0.0"] if host.is_unspecified else [str(host.ipv4_mapped or host)]


def _listen(address: Address) -> socket.socket:
    return socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)


async def _relay(from_command: asyncio.StreamReader, to_command: asyncio.StreamWriter) -> None:
    """Connects to the address that the command asked for, which in its namespace can only be loopback."""
    host, port, *_ = to_command.get_extra_info("sockname")
    with closing(to_command), suppress(OSError):
        from_service, to_service = await asyncio.open_connection(host, port)
        with closing(to_service):
            await asyncio.gather(_copy(from_command, to_service), _copy(from_service, to_command))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        writer.write(chunk)
        await writer.drain()
    writer.write_eof()


class _Relays:
    def __init__(self, inside: ThreadPoolExecutor) -> None:
        self._inside = inside
        self._open: dict[Address, asyncio.Server] = {}

    async def refresh(self) -> None:
        wanted = _listening()
        for address in self._open.keys() - wanted:
            self._open.pop(address).close()
        for address in wanted - self._open.keys():
            # This fails for an address that is not loopback, and for a port that the command has taken.
            with suppress(OSError):
                listener = self._inside.submit(_listen, address).result()
                self._open[address] = await asyncio.start_server(_relay, sock=listener)


async def _run(command: list[str], inside: ThreadPoolExecutor) -> None:
    relays = _Relays(inside)
    await relays.refresh()
    process = inside.submit(subprocess.Popen, command).result()
    # Whoever holds the other ends of these pipes must notice when the command closes them.
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
        os.dup2(nothing.fileno(), sys.stdout.fileno())
    ending = asyncio.get_running_loop().run_in_executor(None, process.wait)
    while not ending.done():
        await relays.refresh()
        await asyncio.wait([ending], timeout=_REFRESH_SECONDS)
    # A command that a signal ended is reported as a shell would. Open connections need no tidying up.
    os._exit(process.returncode if process.returncode >= 0 else 128 - process.returncode)


def main(command: list[str]) -> None:
    try:
        # Root needs no user namespace, in which it would lose its right to other users' files.
        if os.geteuid() != 0:
            _enter_user_namespace()
        inside = ThreadPoolExecutor(max_workers=1)
        inside.submit(_enter_network_namespace).result()
        if command:
            asyncio.run(_run(command, inside))
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
