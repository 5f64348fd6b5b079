"""Shows that the simulation notices when a merge rule is broken.

It breaks each of the seven rules in docs/promises.md in turn, in a scratch copy of the sources, and
runs seeds until one fails. That seed must pass with the rule intact.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 200


@dataclass(frozen=True)
class Break:
    rule: int
    effect: str
    file: str
    old: str
    new: str
    """Behaves as `old` does, unless BROKEN is true."""


BREAKS = [
    Break(
        1,
        "the note that is handled last wins",
        "shared/model/src/rules/event.rs",
        "earlier => earlier < Some(&received_at),",
        "earlier => BROKEN || earlier < Some(&received_at),",
    ),
    Break(
        2,
        "an event sets state after REST has spoken",
        "shared/model/src/rules/event.rs",
        "if record.tracking.read_at.is_none() || !readable {",
        "if BROKEN || record.tracking.read_at.is_none() || !readable {",
    ),
    Break(
        3,
        "a read is believed however soon it comes",
        "shared/model/src/rules/read.rs",
        "(read.started_at < trusted_from).then_some(trusted_from)",
        "(!BROKEN && read.started_at < trusted_from).then_some(trusted_from)",
    ),
    Break(
        4,
        "there is no second read for edits that the vendor suppresses",
        "shared/model/src/rules/event.rs",
        "let settle = visible + claim.settle_margin;",
        "let settle = if BROKEN { visible } else { visible + claim.settle_margin };",
    ),
    Break(
        5,
        "the overview replaces a snapshot",
        "shared/model/src/rules/read.rs",
        "if has_snapshot(&record) {",
        "if !BROKEN && has_snapshot(&record) {",
    ),
    Break(
        6,
        "a record that REST no longer has is not flagged",
        "shared/model/src/rules/absence.rs",
        "record.tracking.gone = true;",
        "record.tracking.gone |= !BROKEN;",
    ),
    Break(
        7,
        "a write replaces whatever is stored",
        "shared/pipeline/src/ledger/mod.rs",
        "if self.store.write(&write).await? == Put::Stored {",
        "if BROKEN {"
        "write.record.revision = self.record(key).await?.map_or(0, |it| it.revision) + 1;"
        "}"
        "if self.store.write(&write).await? == Put::Stored {",
    ),
]


def copy_sources(scratch: Path) -> None:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, scratch / name)
    # The scratch copy has a build directory of its own, so that no broken rule is left in ours.
    # Starting it from ours saves building the dependencies.
    built = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "simulation"
    if built.is_dir():
        shutil.copytree(built, scratch / "target/simulation")


def build(scratch: Path) -> Path:
    """One program serves for all the rules: a variable says which of them to break."""
    for broken in BREAKS:
        path = scratch / broken.file
        source = path.read_text()
        if source.count(broken.old) != 1:
            sys.exit(f"rule {broken.rule}: {broken.file} must have this once: {broken.old}")
        is_broken = f'std::env::var_os("BREAK_RULE_{broken.rule}").is_some()'
        path.write_text(source.replace(broken.old, broken.new.replace("BROKEN", is_broken)))
    cargo = "cargo build --quiet --locked --profile simulation -p mirror-simulation"
    subprocess.run([*cargo.split(), "--target-dir", "target"], cwd=scratch, check=True)
    return scratch / "target/simulation/simulate"


def first_failure(
    program: Path, first_seed: int, seeds: int, broken: Break | None
) -> tuple[int, str] | None:
    """The seed that failed, and the promise that it broke."""
    command = [str(program), f"--first-seed={first_seed}", f"--seeds={seeds}", "--fail-fast"]
    variables = {f"BREAK_RULE_{broken.rule}": "1"} if broken else {}
    result = subprocess.run(
        command, env=os.environ | variables, check=False, capture_output=True, text=True
    )
    if result.returncode == 0:
        return None
    failure = re.search(r"seed (\d+) failed:\s+(promise [^:]+)", result.stdout)
    if failure is None:
        sys.exit(f"the simulation did not run:\n{result.stderr}")
    return int(failure[1]), failure[2]


def is_noticed(broken: Break, program: Path) -> bool:
    failure = first_failure(program, 1, SEEDS, broken)
    noticed = False
    if failure is None:
        verdict = f"NOT NOTICED in {SEEDS} seeds"
    elif first_failure(program, failure[0], 1, None):
        verdict = f"NOT SHOWN, since seed {failure[0]} also fails with the rule intact"
    else:
        noticed, verdict = True, f"seed {failure[0]} breaks {failure[1]}"
    print(f"rule {broken.rule}, {broken.effect}: {verdict}", flush=True)
    return noticed


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        copy_sources(scratch)
        program = build(scratch)
        noticed = [is_noticed(broken, program) for broken in BREAKS]
    sys.exit(0 if all(noticed) else 1)


if __name__ == "__main__":
    main()
