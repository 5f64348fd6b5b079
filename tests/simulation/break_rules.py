"""Shows that the simulation notices when the product is broken.

In a scratch copy of the sources it breaks each of the seven rules of mirror_model::rules, and each
promise that those rules do not keep, and runs seeds until one fails. That seed must pass with the
product intact, and a broken promise must be noticed by its own check.
"""

import argparse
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
    name: str
    effect: str
    file: str
    old: str
    new: str
    """Behaves as `old` does, unless BROKEN is true."""
    promise: int | None = None
    """The promise whose check must fail. Any will do for a rule."""


BREAKS = [
    Break(
        "rule-1",
        "the note that is handled last wins",
        "shared/model/src/rules/event.rs",
        "earlier => earlier < Some(&received_at),",
        "earlier => BROKEN || earlier < Some(&received_at),",
    ),
    Break(
        "rule-2",
        "an event sets state after REST has spoken",
        "shared/model/src/rules/event.rs",
        "if record.tracking.read_at.is_none() || !readable {",
        "if BROKEN || record.tracking.read_at.is_none() || !readable {",
    ),
    Break(
        "rule-3",
        "a read is believed however soon it comes",
        "shared/model/src/rules/read.rs",
        "(read.started_at < trusted_from).then_some(trusted_from)",
        "(!BROKEN && read.started_at < trusted_from).then_some(trusted_from)",
    ),
    Break(
        "rule-4",
        "there is no second read for edits that the vendor suppresses",
        "shared/model/src/rules/event.rs",
        "let settle = visible + SETTLE_MARGIN;",
        "let settle = if BROKEN { visible } else { visible + SETTLE_MARGIN };",
    ),
    Break(
        "rule-5",
        "the overview replaces a snapshot",
        "shared/model/src/rules/read.rs",
        "if has_snapshot(&record) {",
        "if !BROKEN && has_snapshot(&record) {",
    ),
    Break(
        "rule-6",
        "a record that REST no longer has is not flagged",
        "shared/model/src/rules/absence.rs",
        "record.tracking.gone = true;",
        "record.tracking.gone |= !BROKEN;",
    ),
    Break(
        "rule-7",
        "a write replaces whatever is stored",
        "shared/pipeline/src/ledger/mod.rs",
        "if self.store.write(&write).await? == Put::Stored {",
        "if BROKEN {"
        "write.record.revision = self.record(key).await?.map_or(0, |it| it.revision) + 1;"
        "}"
        "if self.store.write(&write).await? == Put::Stored {",
    ),
    Break(
        "budget",
        "the mirror takes the whole of the vendor's limit, and not its share",
        "shared/pipeline/src/state/budget.rs",
        "f64::from(window.limit) * share",
        "f64::from(window.limit) * if BROKEN { 1.0 } else { share }",
        promise=5,
    ),
    Break(
        "hidden-loss",
        "a change whose webhook was lost is called polled",
        "shared/model/src/rules/write.rs",
        "_ if !news.missed.is_empty() =>",
        "_ if !BROKEN && !news.missed.is_empty() =>",
        promise=7,
    ),
    Break(
        "false-loss",
        "an edit is called recovered although its webhook came",
        "shared/model/src/rules/write.rs",
        "let ahead = heard::words_ahead_of_read(record, context);",
        "if BROKEN { heard.clear(); } let ahead = heard::words_ahead_of_read(record, context);",
        promise=7,
    ),
    Break(
        "feed",
        "a read that ends inside a page passes over the rest of it",
        "shared/pipeline/src/feed/read.rs",
        "if listed.keys.len() == limit {\n                more |=",
        "if !BROKEN && listed.keys.len() == limit { more |=",
        promise=8,
    ),
    Break(
        "retry",
        "a message that was set aside is dropped when it fails again",
        "shared/relay/src/turn/retries.rs",
        "if answer.is_settled() {",
        "if BROKEN || answer.is_settled() {",
        promise=9,
    ),
    Break(
        "rebuilt",
        "a reply is rebuilt as a review",
        "shared/model/src/families/reviews/rebuild.rs",
        'vec![event("interaction.response", change, &review, interaction)]',
        'let name = if BROKEN { "interaction.review" } else { "interaction.response" };'
        "vec![event(name, change, &review, interaction)]",
        promise=9,
    ),
    Break(
        "accounts",
        "a batch of several accounts' entries is numbered in each one's feed",
        "functions/publisher/src/lib.rs",
        "feed_of(&account).append(&entries)",
        "feed_of(&account).append(if BROKEN { &batch.entries } else { &entries })",
        promise=10,
    ),
    Break(
        "correction",
        "a receiver that took an older message last is left with it",
        "shared/model/src/rebuilt/correction.rs",
        "if self.record.tracking.erased || self.record.is_purged() {",
        "if BROKEN || self.record.tracking.erased || self.record.is_purged() {",
        promise=12,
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


def patched_sources() -> dict[str, str]:
    """One program serves for all the breaks: a variable says which of them to make."""
    sources: dict[str, str] = {}
    for broken in BREAKS:
        source = sources.get(broken.file) or (ROOT / broken.file).read_text()
        if source.count(broken.old) != 1:
            sys.exit(f"{broken.name}: {broken.file} must have this once: {broken.old}")
        is_broken = f'std::env::var_os("BREAK").is_some_and(|name| name == "{broken.name}")'
        sources[broken.file] = source.replace(broken.old, broken.new.replace("BROKEN", is_broken))
    return sources


def build(scratch: Path, sources: dict[str, str]) -> Path:
    for file, source in sources.items():
        (scratch / file).write_text(source)
    cargo = "cargo build --quiet --locked --profile simulation -p mirror-simulation"
    subprocess.run([*cargo.split(), "--target-dir", "target"], cwd=scratch, check=True)
    return scratch / "target/simulation/simulate"


def failures(program: Path, seeds: range, broken: Break | None) -> list[tuple[int, int]]:
    """Runs seeds until one fails. Returns the seeds that did, each with a promise that it broke."""
    command = [str(program), f"--first-seed={seeds.start}", f"--seeds={len(seeds)}", "--fail-fast"]
    variables = {"BREAK": broken.name if broken else ""}
    result = subprocess.run(
        command, env=os.environ | variables, check=False, capture_output=True, text=True
    )
    found = re.findall(r"^promise (\d+) .* such as \[(\d+)", result.stdout, re.MULTILINE)
    if result.returncode != 0 and not found:
        sys.exit(f"the simulation did not run:\n{result.stderr}")
    return sorted((int(seed), int(promise)) for promise, seed in found)


def first_failure(program: Path, broken: Break) -> tuple[int, int] | None:
    """A seed that fails the check which should notice this break, and that check's promise."""
    first_seed = 1
    while found := failures(program, range(first_seed, SEEDS + 1), broken):
        for seed, promise in found:
            if broken.promise in (None, promise):
                return seed, promise
        first_seed = max(seed for seed, _ in found) + 1
    return None


def is_noticed(broken: Break, program: Path) -> bool:
    failure = first_failure(program, broken)
    noticed = False
    if failure is None:
        verdict = f"NOT NOTICED in {SEEDS} seeds"
    elif failures(program, range(failure[0], failure[0] + 1), None):
        verdict = f"NOT SHOWN, since seed {failure[0]} also fails with the product intact"
    else:
        noticed, verdict = True, f"seed {failure[0]} breaks promise {failure[1]}"
    print(f"{broken.name}, {broken.effect}: {verdict}", flush=True)
    return noticed


def main() -> None:
    by_name = {broken.name: broken for broken in BREAKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"the breaks to make, of {', '.join(by_name)}")
    parser.add_argument("--check", action="store_true", help="only see that each still applies")
    args = parser.parse_args()
    if unknown := set(args.names) - set(by_name):
        parser.error(f"no such break: {', '.join(sorted(unknown))}")
    sources = patched_sources()
    if args.check:
        return
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        copy_sources(scratch)
        program = build(scratch, sources)
        noticed = [is_noticed(by_name[name], program) for name in args.names or by_name]
    sys.exit(0 if all(noticed) else 1)


if __name__ == "__main__":
    main()
