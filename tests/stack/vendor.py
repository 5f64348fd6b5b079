"""The simulated vendor, and its dashboard."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deployment import request
from support import BINARIES, free_port, server

API_KEY = "key-for-stack-tests"
LOCATION = 7001


class Vendor:
    def __init__(self, url: str) -> None:
        self.url = url
        self.secret = ""

    def control(self, route: str, body: Any = None) -> Any:
        headers = {"Content-Type": "application/json"}
        status, text = request(
            "POST", f"{self.url}/_sim/{route}", json.dumps(body).encode(), headers
        )
        assert status == 200, text
        return json.loads(text)

    def generate_secret(self, webhook_url: str) -> str:
        self.secret = f"secret-{uuid.uuid4()}"
        self.control("settings", {"webhook_url": webhook_url, "secret": self.secret})
        return self.secret

    def verifies(self) -> bool:
        return self.control("verify")["verified"]

    def add_review(self, rating: int, content: str, *, webhook_is_lost: bool = False) -> str:
        action = {
            "action": "add_review",
            "location": LOCATION,
            "rating": rating,
            "content": content,
        }
        return self.control("perform-unannounced" if webhook_is_lost else "perform", action)["id"]


@contextlib.contextmanager
def simulated_vendor(log: Path, *options: str) -> Iterator[Vendor]:
    port = free_port()
    command = [
        BINARIES / "vendor-simulator",
        f"--listen=127.0.0.1:{port}",
        f"--api-key={API_KEY}",
        "--locations=2",
        "--reviews=5",
        # Enough requests a minute that no test waits for the budget.
        "--plan=5000",
        "--quiet",
        *options,
    ]
    with server(command, port, {}, log):
        yield Vendor(f"http://127.0.0.1:{port}")
