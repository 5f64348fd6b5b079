"""A served mirror of a simulated account, and a receiver, all on loopback."""

import json
import os
import re
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

ROOT = Path(__file__).resolve().parents[2]
BINARIES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true", "PATH": str(BINARIES)}


def eventually(attempt, what):
    """Waits for something that is bound to happen. The limit only ends a test that has failed."""
    limit = time.monotonic() + 240
    while not (found := attempt()):
        assert time.monotonic() < limit, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


@contextmanager
def running(command, log: Path, env):
    """Yields a function that waits for the URL which follows some words in the output."""
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as process,
    ):

        def announced(words):
            def found():
                assert process.poll() is None, log.read_text()
                return re.search(rf"{words}(http://\S+)\s", log.read_text())

            return eventually(found, words).group(1)

        try:
            yield announced
        finally:
            process.kill()


def request(url, method="GET", body=None, **headers):
    """One request, with no redirect followed. Returns the response, with its `text`."""
    host, path = re.fullmatch(r"http://([^/]+)(.*)", url).groups()
    connection = HTTPConnection(host, timeout=120)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path or "/", body, named)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


class Mirror:
    """`url` is its console's, once it is served."""

    def __init__(self, directory: Path, vendor: str | None = None):
        self.directory, self.vendor, self.url = directory, vendor, None
        self.env = {**ENVIRONMENT, "LISTINGSAPI_WEBHOOK_SECRET": "simulated-secret"}
        if vendor:
            self.env |= {
                "LISTINGSAPI_BASE_URL": vendor,
                "LISTINGSAPI_KEY": "simulated-key",
                "MIRROR_API_LAG_SECONDS": "0",
                "MIRROR_BUDGET_SHARE": "1",
            }

    def command(self, *words):
        return ["listings-mirror", *words, "--data-dir", str(self.directory / "mirror")]

    def run(self, *words):
        done = subprocess.run(
            self.command(*words), env=self.env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, *words):
        return [json.loads(line) for line in self.run(*words, "--format", "jsonl").splitlines()]

    def key(self, name, *flags):
        return self.rows("key", "create", name, *flags)[0]["key"]

    @contextmanager
    def serve(self, *flags):
        command = self.command("serve", "--listen", "0", "--web-listen", "0", *flags)
        with running(command, self.directory / "serve.log", self.env) as announced:
            self.webhook_url = announced("Receiving webhooks at ")
            self.url = announced("HTTP API at ")
            yield self

    def web(self, *flags):
        command = self.command("web", "--listen", "0", *flags)
        return running(command, self.directory / "web.log", self.env)

    def send(self, body: str):
        command = ["listings-mirror", "send", "-", "--url", self.webhook_url]
        subprocess.run(
            command, input=body, env=self.env, text=True, capture_output=True, check=True
        )

    def tell_vendor(self, route, **body):
        headers = {"Content-Type": "application/json"}
        post = urllib.request.Request(
            f"{self.vendor}/_sim/{route}", json.dumps(body).encode(), headers
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(post) as response:
            return json.loads(response.read() or "null")

    def add_review(self, content, rating=5, location=7001, route="perform"):
        action = {"location": location, "rating": rating, "content": content}
        return self.tell_vendor(route, action="add_review", **action)["id"]

    def await_record(self, kind, record_id):
        def published():
            return [row for row in self.rows("changes", "--kind", kind) if row["id"] == record_id]

        return eventually(published, f"{kind} {record_id}")


@contextmanager
def served(directory: Path, *simulator_flags):
    """A simulated account, imported and served, whose vendor sends it webhooks."""
    simulator = ["vendor-simulator", "--listen", "127.0.0.1:0", "--quiet", "--plan", "100000"]
    with running([*simulator, *simulator_flags], directory / "vendor.log", ENVIRONMENT) as said:
        mirror = Mirror(directory, said(""))
        mirror.run("sync", "--wait")
        with mirror.serve("--allow-private-destinations"):
            mirror.tell_vendor("settings", webhook_url=mirror.webhook_url)
            assert mirror.tell_vendor("verify")["verified"]
            yield mirror


@contextmanager
def receiver():
    """Yields its URL, and the list of the requests that it gets."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append({"path": self.path, "headers": dict(self.headers), "body": body})
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
