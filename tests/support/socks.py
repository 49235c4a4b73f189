"""A SOCKS5 proxy on loopback. Whatever host it is asked for, it connects to that port on loopback."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class SocksProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.hosts = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        read, client = self.rfile.read, self.connection
        read(read(2)[1])
        client.sendall(b"\5\0")
        is_name = read(4)[3] == 3
        self.server.hosts.add(read(read(1)[0]).decode() if is_name else socket.inet_ntoa(read(4)))
        with suppress(OSError), socket.create_connection(("127.0.0.1", int.from_bytes(read(2)))) as server:
            client.sendall(b"\5\0\0\1" + bytes(6))
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if ready is client else client).sendall(data)
