"""An OpenIGTLink server in which no client can hold up another."""

import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Self

from needlesight.core.errors import InputError
from needlesight.live.igtl import Message, ProtocolError, receive

MAX_CLIENTS = 32
_LARGEST_INCOMING = 64 * 1024**2
_BACKLOG = 1024  # small messages; of images, only the newest of each name waits
_STALL_S = 10


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class _Client:
    def __init__(self, connection: socket.socket) -> None:
        self.connection, self.version, self.open = connection, 1, True
        self.waiting: deque[Message] = deque(maxlen=_BACKLOG)
        self.changed = threading.Condition()

    def offer(self, message: Message) -> None:
        with self.changed:
            if message.kind == "IMAGE":
                # What follows an underscore may be a steer, which changes within one stream.
                stream = message.name.partition("_")[0]
                kept = (m for m in self.waiting if m.kind != "IMAGE" or m.name.partition("_")[0] != stream)
                self.waiting = deque(kept, _BACKLOG)
            self.waiting.append(message)
            self.changed.notify()

    def send_all(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                with self.changed:
                    self.changed.wait_for(lambda: self.waiting or not self.open)
                    if not self.open:
                        break
                    message = self.waiting.popleft()
                self.connection.sendall(message.packed(self.version))
        self.close()

    def close(self) -> None:
        with self.changed:
            self.open = False
            self.changed.notify()
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class Server:
    """Each client is answered in header version 1 until it sends a version 2 header itself, as PLUS does."""

    def __init__(self, host: str, port: int, on_message: Callable[[Message], object] = lambda _: None) -> None:
        self._listener, self._on_message = listen(host, port), on_message
        self.port: int = self._listener.getsockname()[1]
        self._clients: list[_Client] = []
        in_background(self._accept)

    @property
    def clients(self) -> int:
        return len(self._clients)

    def publish(self, *messages: Message) -> None:
        """Never blocks."""
        for client in tuple(self._clients):
            for message in messages:
                client.offer(message)

    def _accept(self) -> None:
        while self._listener.fileno() >= 0:
            with contextlib.suppress(OSError):
                connection, _ = self._listener.accept()
                if self.clients >= MAX_CLIENTS:
                    connection.close()
                    continue
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # A large buffer would only store up lag for a slow reader.
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 18)
                connection.settimeout(_STALL_S)
                self._clients.append(client := _Client(connection))
                in_background(self._attend, client)

    def _attend(self, client: _Client) -> None:
        sender = in_background(client.send_all)
        try:
            with contextlib.suppress(OSError, ProtocolError):
                while client.open:
                    try:
                        client.connection.recv(1, socket.MSG_PEEK)
                    except TimeoutError:  # a viewer need never speak
                        continue
                    message = receive(client.connection, _LARGEST_INCOMING)
                    client.version = max(client.version, message.version)
                    self._on_message(message)
        finally:
            client.close()
            sender.join()
            client.connection.close()
            self._clients.remove(client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        # The last messages say that the tip is no longer valid, so they get a moment to leave.
        deadline = time.monotonic() + 0.2
        while any(client.waiting for client in self._clients) and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.03 * bool(self._clients))
        for client in tuple(self._clients):
            client.close()
