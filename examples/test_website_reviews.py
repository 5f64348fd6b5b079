"""Runs the website recipe as docs/reading.md prints it. Build the two binaries first."""

import json
import os
import re
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARIES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"


def recipe() -> list[str]:
    sections = (ROOT / "docs/reading.md").read_text().split("\n## ")
    [section] = [text for text in sections if text.startswith("Show reviews on your website")]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def server(command: str, cwd: Path, env: dict[str, str]) -> Iterator[str]:
    """Yields the first URL that the command prints."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(["sh", "-c", f"exec {command}"], cwd=cwd, env=env, **output) as process:
        try:
            urls = (re.search(r"http://[\d.:]+", line) for line in process.stdout)
            yield next(filter(None, urls)).group()
        finally:
            process.terminate()


def perform(vendor: str, **action: Any) -> str:
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{vendor}/_sim/perform", json.dumps(action).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return str(json.load(response)["id"])


def test_the_example_prints_a_locations_live_reviews_newest_first(
    tmp_path: Path,
) -> None:
    serve, example = recipe()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = {
        "PATH": os.pathsep.join([str(BINARIES), str(Path(sys.executable).parent), os.defpath]),
        "HOME": str(tmp_path),
        "AWS_EC2_METADATA_DISABLED": "true",
        "LISTINGSAPI_KEY": "simulated-key",
        "MIRROR_API_LAG_SECONDS": "0",
        "MIRROR_BUDGET_SHARE": "1",
        "MIRROR_FAMILIES": "reviews",
        "MIRROR_LISTEN": "127.0.0.1:0",
        "PORT": str(free_port()),
    }

    def shell(command: str) -> list[dict[str, Any]]:
        output = subprocess.check_output(["sh", "-ec", command], cwd=tmp_path, env=env, timeout=180)
        return [json.loads(line) for line in output.splitlines()]

    sync = "listings-mirror sync review --data-dir mirror --wait --format json"
    with ExitStack() as running:
        simulator = "vendor-simulator --listen 127.0.0.1:0 --quiet --locations 2"
        vendor = running.enter_context(server(simulator, tmp_path, env))
        env["LISTINGSAPI_BASE_URL"] = vendor
        gone = perform(vendor, action="add_review", location=7001, rating=1, content="Withdrawn.")
        perform(vendor, action="add_review", location=7001, rating=5, content="Très bon.")
        perform(vendor, action="add_review", location=7002, rating=3, content="Elsewhere.")
        running.enter_context(server(serve, tmp_path, env))
        shell(sync)
        assert "Withdrawn." in [review["content"] for review in shell(example)]

        perform(vendor, action="delete_review", review=gone)
        shell(f"listings-mirror sync review {gone} --data-dir mirror --wait --format json")
        reviews = shell(example)

    assert len(reviews) == 10
    assert (reviews[0]["content"], reviews[0]["rating"]) == ("Très bon.", 5)
    assert not {"Withdrawn.", "Elsewhere."} & {review["content"] for review in reviews}
    dates = [review["date"] for review in reviews]
    assert dates == sorted(dates, reverse=True)
