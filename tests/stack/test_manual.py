"""What the manual gives to be copied works as it is written."""

import re
import subprocess
from pathlib import Path

from support import BINARIES, ROOT


def test_systemd_accepts_the_unit(tmp_path: Path) -> None:
    (unit,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/vm.md").read_text(), re.DOTALL)
    file = tmp_path / "listings-mirror.service"
    file.write_text(unit.replace("/usr/local/bin", str(BINARIES)))
    verified = subprocess.run(
        ["systemd-analyze", "verify", file], capture_output=True, text=True, check=False
    )
    # It exits 0 after a line that it does not understand, and only names the file.
    assert verified.returncode == 0, verified.stderr
    assert file.name not in verified.stderr
