"""Messages over a socket, as src/base/channel.c frames them: a length in 8 bytes, then JSON."""

from __future__ import annotations

import json
import socket
from typing import Any

Message = dict[str, Any]


class Refusal(Exception):
    """A request cannot be served. The message is for the user."""


def send(peer: socket.socket, message: Message) -> None:
    # The C side takes only valid UTF-8, which a file's name need not be.
    body = json.dumps(message, ensure_ascii=False).encode(errors="replace")
    peer.sendall(len(body).to_bytes(8, "little") + body)


def receive(peer: socket.socket) -> Message | None:
    """The next message, or None once the other side has hung up."""
    header = _receive_exactly(peer, 8)
    body = header and _receive_exactly(peer, int.from_bytes(header, "little"))
    return json.loads(body) if body else None


def _receive_exactly(peer: socket.socket, size: int) -> bytes | None:
    received = b""
    while len(received) < size:
        try:
            part = peer.recv(size - len(received))
        except ConnectionResetError:
            return None
        if not part:
            return None
        received += part
    return received
