"""The running API against its own OpenAPI document, and the example client."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

from rig import ROOT, eventually


def test_schemathesis_finds_no_fault(mirror, tmp_path):
    review = mirror.rows("list", "review", "--limit", "1")[0]["id"]
    # Most of the parameters are text with a grammar, so a 400 for a random one is right.
    (tmp_path / "schemathesis.toml").write_text(f"""
        rate-limit = "18/s"
        checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "404", "410"]
        [[operations]]
        include-operation-id = "list_changes"
        parameters = {{ wait = 0 }}
        [[operations]]
        include-operation-id = "get_timeline"
        parameters = {{ kind = "review", id = "{review}" }}
    """)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{mirror.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {mirror.key('schemathesis')}"]
    command += [
        "--checks",
        "all",
        "--max-examples",
        "25",
        "--seed",
        "1",
        "--request-timeout",
        "120",
    ]
    command += ["--suppress-health-check", "all"]
    done = subprocess.run(
        command, cwd=tmp_path, env={}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 8" in done.stdout


def test_the_example_lists_every_review_and_then_follows(mirror, tmp_path):
    output = tmp_path / "reviews.jsonl"

    def copy():
        lines = output.read_text().split("\n")[:-1]
        return {review["id"]: review for review in map(json.loads, lines)}

    listed = {row["id"] for row in mirror.rows("list", "review")}
    command = [sys.executable, ROOT / "examples/follow_reviews.py", mirror.url, "0.2"]
    env = {"MIRROR_KEY": mirror.key("example")}
    with output.open("w") as file, subprocess.Popen(command, env=env, stdout=file) as client:
        try:
            eventually(lambda: listed <= copy().keys(), "the listing")
            review = mirror.add_review("Followed")
            eventually(lambda: review in copy(), "the new review")
            mirror.tell_vendor(
                "perform", action="edit_review", review=review, rating=4, content="Edited"
            )
            eventually(lambda: copy()[review].get("content") == "Edited", "the edit")
        finally:
            client.kill()
    assert copy()[review]["rating"] == 4


CLIENT = """
import type { components, webhooks } from './api';

export function rating(record: components['schemas']['Record']): number | undefined {
  return record.kind === 'review' ? record.state.rating : undefined;
}
export function wasLive(change: components['schemas']['Change']): string | undefined {
  return change.kind === 'listing' ? change.before?.live_link : undefined;
}
type Review = webhooks['interaction.review']['post']['requestBody']['content']['application/json'];
export const stars = (event: Review): number | null => event.data.interaction.rating;
// @ts-expect-error a listing has no rating
export const wrong = (state: components['schemas']['ListingState']) => state.rating;
"""


def test_a_generated_client_knows_the_fields_of_each_kind(mirror, tmp_path):
    tools = ROOT / "infra/node_modules/.bin"
    with urllib.request.urlopen(f"{mirror.url}/openapi.json") as answer:
        (tmp_path / "openapi.json").write_bytes(answer.read())
    (tmp_path / "client.ts").write_text(CLIENT)
    for command in [
        [tools / "openapi-typescript", "openapi.json", "--output", "api.d.ts"],
        [tools / "tsc", "--noEmit", "--strict", "client.ts"],
    ]:
        env = {"PATH": os.environ["PATH"], "REDOCLY_TELEMETRY": "off"}
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
