"""Reads `--format xlsx` with openpyxl. Build the binaries first."""

import io
import json
import os
import pty
import re
import subprocess
import urllib.request
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

ROOT = Path(__file__).resolve().parents[3]
BINARIES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
TEXTS = ["=1+1", "01067", "2026-03-02", "TRUE", " <r>Très & 寿司</r>\n🍜", "<r><t>x</t></r>"]


class Mirror:
    def __init__(self, directory: Path, vendor: str) -> None:
        self.directory = directory
        self.env = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "LISTINGSAPI_BASE_URL": vendor,
            "LISTINGSAPI_KEY": "simulated-key",
            "MIRROR_API_LAG_SECONDS": "0",
            "MIRROR_BUDGET_SHARE": "1",
            "MIRROR_FAMILIES": "reviews",
        }

    def run(self, words: str, stdout: int = subprocess.PIPE) -> subprocess.CompletedProcess[bytes]:
        command = [BINARIES / "listings-mirror", *words.split(), "--data-dir", self.directory]
        return subprocess.run(
            command, env=self.env, stdout=stdout, stderr=subprocess.PIPE, timeout=180, check=False
        )

    def workbook(self, words: str) -> openpyxl.Workbook:
        return openpyxl.load_workbook(io.BytesIO(self.run(f"{words} --format xlsx").stdout))

    def rows(self, words: str) -> list[dict]:
        return json.loads(self.run(f"{words} --format json").stdout)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory: pytest.TempPathFactory) -> Mirror:
    options = ["--listen", "127.0.0.1:0", "--quiet", "--locations", "2"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([BINARIES / "vendor-simulator", *options], env={}, **output) as simulator:
        try:
            vendor = re.search(r"http://[\d.:]+", simulator.stdout.readline()).group()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for text in TEXTS:
                action = {"action": "add_review", "location": 7001, "rating": 2, "content": text}
                headers = {"Content-Type": "application/json"}
                url, body = f"{vendor}/_sim/perform", json.dumps(action).encode()
                opener.open(urllib.request.Request(url, body, headers)).close()
            mirror = Mirror(tmp_path_factory.mktemp("mirror"), vendor)
            assert mirror.run("sync --wait").returncode == 0
        finally:
            simulator.terminate()
    return mirror


def test_each_cell_has_its_fields_type(mirror: Mirror) -> None:
    words = "list location --columns id,postal_code,latitude,archived,updated_at"
    header, *cells = mirror.workbook(words).active.values
    assert header == ("id", "postal_code", "latitude", "archived", "updated_at")
    assert [type(cell) for cell in cells[0]] == [str, str, float, bool, datetime]
    for row, record in zip(cells, mirror.rows(words), strict=True):
        record["updated_at"] = datetime.fromisoformat(record["updated_at"]).replace(tzinfo=None)
        assert dict(zip(header, row, strict=True)) == record


def test_text_stays_text_whatever_it_looks_like(mirror: Mirror) -> None:
    sheet = mirror.workbook("list review --columns content").active
    assert {cell.data_type for cell in sheet["A"] if cell.value} == {"s"}
    assert set(TEXTS) <= {cell.value for cell in sheet["A"]}


def test_an_export_has_a_sheet_for_each_kind(mirror: Mirror) -> None:
    workbook = mirror.workbook("export")
    assert workbook.sheetnames[:2] == ["location", "listing"]
    assert workbook["review"].max_row == 1 + len(mirror.rows("list review --include-deleted"))
    assert workbook["brand"].max_row == 1


@pytest.mark.parametrize("words", ["changes", "deliveries", "status", "destination list"])
def test_other_listings_are_workbooks_too(mirror: Mirror, words: str) -> None:
    header = mirror.run(f"{words} --format csv").stdout.decode("utf-8-sig").splitlines()[0]
    assert next(mirror.workbook(words).active.values) == tuple(header.split(","))


def test_a_terminal_is_refused_before_anything_is_done(mirror: Mirror) -> None:
    screen, terminal = pty.openpty()
    for words in ["list review", "destination add app --url http://127.0.0.1:9"]:
        result = mirror.run(f"{words} --format xlsx", stdout=terminal)
        assert (result.returncode, b"> FILE.xlsx" in result.stderr) == (1, True)
    os.close(screen)
    os.close(terminal)
    assert mirror.rows("destination list") == []
