"""A user's webhook receiver, on loopback."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    # By lower-case name.
    headers: dict[str, str]
    body: bytes
    status: int


class Receiver:
    def __init__(self) -> None:
        self.url = ""
        self.status = 200
        self.requests: list[Request] = []

    def holding(self, text: str, status: int = 200) -> list[Request]:
        """The requests whose body has this text, and that were answered with this status."""
        return [one for one in self.requests if text.encode() in one.body and one.status == status]


@contextlib.contextmanager
def listening_receiver() -> Iterator[Receiver]:
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(headers, body, receiver.status)
            receiver.requests.append(request)
            self.send_response(request.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
