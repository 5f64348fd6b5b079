"""What the manual gives to be copied works as it is written."""

import re
import shutil
import subprocess
from pathlib import Path

from deployment import request
from receiver import listening_receiver
from support import BINARIES, ROOT, eventually, free_port


def test_systemd_accepts_the_unit(tmp_path: Path) -> None:
    (unit,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)
    file = tmp_path / "listings-mirror.service"
    file.write_text(unit.replace("/usr/local/bin", str(BINARIES)))
    verified = subprocess.run(
        ["systemd-analyze", "verify", file], capture_output=True, text=True, check=False
    )
    # It exits 0 after a line that it does not understand, and only names the file.
    assert verified.returncode == 0, verified.stderr
    assert file.name not in verified.stderr


def test_nginx_copies_a_webhook_with_its_signature(tmp_path: Path) -> None:
    page = (ROOT / "docs/switching.md").read_text()
    (locations,) = re.findall(r"```nginx\n(.*?)```", page, re.DOTALL)
    port = free_port()
    with listening_receiver() as old, listening_receiver() as mirror:
        locations = locations.replace("http://127.0.0.1:3000", old.url)
        locations = locations.replace("https://mirror.example.com/", mirror.url)
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        scratch = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        config = tmp_path / "nginx.conf"
        config.write_text(
            "daemon off; master_process off; pid pid; events {}"
            f"http {{ access_log off; {scratch} server {{ listen 127.0.0.1:{port}; {locations} }} }}"
        )
        nginx = shutil.which("nginx") or "/usr/sbin/nginx"
        with subprocess.Popen([nginx, "-p", tmp_path, "-c", config, "-e", "stderr"]) as server:
            try:
                eventually(lambda: (tmp_path / "pid").exists(), "nginx")
                body, signature = '{"event":  "é"}'.encode(), "sha256=c2lnbmVk"
                headers = {"X-ListingsAPI-Signature": signature}
                url = f"http://127.0.0.1:{port}/hooks/listings"
                assert request("POST", url, body, headers)[0] == 200
                eventually(lambda: mirror.requests, "the copy")
            finally:
                server.terminate()
    for (got,) in (old.requests, mirror.requests):
        assert (got.body, got.headers["x-listingsapi-signature"]) == (body, signature)
