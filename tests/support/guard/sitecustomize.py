"""Refuses every connection and name look-up beyond loopback. Child processes load it from PYTHONPATH."""

import ipaddress
import os
import sys

REPORT_VARIABLE = "REFUSED_CONNECTIONS_FILE"


def is_loopback(host):
    if isinstance(host, bytes):
        host = host.decode()
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def audit(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not is_loopback(host):
        if report := os.environ.get(REPORT_VARIABLE):
            with open(report, "a") as file:
                print(host, file=file)
        raise OSError(f"Tests reach loopback only, not {host}")


sys.addaudithook(audit)
