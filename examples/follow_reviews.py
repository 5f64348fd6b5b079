"""Keeps a copy of every review: lists them once, then follows the changes.

    MIRROR_KEY=lmk_… python3 follow_reviews.py http://127.0.0.1:8081

It prints a JSON line for each review that is new to it or newer than its copy. It asks every
10 seconds, or as often as a second argument says.
"""

import json
import os
import sys
import time
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

versions: dict[str, int] = {}


def get(path: str, **parameters: str | int) -> Any:
    url = f"{sys.argv[1].rstrip('/')}/v1/{path}?{urlencode(parameters)}"
    request = Request(url, headers={"Authorization": f"Bearer {os.environ['MIRROR_KEY']}"})
    while True:
        try:
            with urlopen(request, timeout=90) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code not in (429, 503):
                raise
            time.sleep(int(error.headers.get("Retry-After", 1)))


def keep(item: dict[str, Any], state: dict[str, Any]) -> None:
    """A change may repeat, or be older than what the listing gave, so the version decides."""
    if item["version"] > versions.get(item["id"], 0):
        versions[item["id"]] = item["version"]
        print(json.dumps({"id": item["id"], "deleted": item["deleted"], **state}), flush=True)


def list_all() -> str:
    """Returns the cursor to follow from."""
    after = ""
    while True:
        page = get("records/review", include_deleted="true", after=after)
        for record in page["data"]:
            keep(record, record["state"])
        if page["next"] is None:
            return str(page["changes_after"])
        after = page["next"]


def follow(cursor: str) -> None:
    while True:
        page = get("changes", kind="review", after=cursor)
        for change in page["data"]:
            keep(change, change["after"])
        cursor = page["next"]
        # Waiting here is free. Lambda would bill a request that waits, for as long as it does.
        if not page["more"]:
            time.sleep(float(sys.argv[2]) if len(sys.argv) > 2 else 10)


def main() -> None:
    while True:
        try:
            follow(list_all())
        except HTTPError as error:
            # The cursor is over 30 days old, or the mirror was restored. List again.
            if error.code != 410:
                sys.exit(f"{error.code}: {error.read().decode()}")


if __name__ == "__main__":
    main()
