"""Listening on loopback only, and the hosts and origins that a request may have."""

import os
import socket
from collections.abc import Sequence

from loopx_kernel import Refusal

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = (LOOPBACK, "localhost", "[::1]")


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        message = f"Cannot listen on {LOOPBACK}:{port}: {os.strerror(error.errno or 0)}."
        raise Refusal("port_unavailable", message, "Choose another with --port.") from error


def own_hosts(tunnels: Sequence[str]) -> list[str]:
    """What a Host header may say. `:*` stands for any port, since a forward may change it."""
    return [spelling for name in (*LOCAL_NAMES, *tunnels) for spelling in (name, f"{name}:*")]


def own_origins(port: int, tunnels: Sequence[str]) -> list[str]:
    """The allowed origins. A page on another loopback port is not one of them."""
    local = [f"http://{name}:{port}" for name in LOCAL_NAMES]
    return local + [f"https://{name}" for name in tunnels]
