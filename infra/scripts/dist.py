"""Write all that deploying needs: the command, the functions' bundles, the template and checksums.

Arguments: the directory to write, the built command, and each function's `bootstrap`.
"""

import hashlib
import platform
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

INFRA = Path(__file__).resolve().parents[1]
CHECKSUMS = "SHA256SUMS"

# The offset of `e_machine` in an ELF header, and what its values stand for.
MACHINE_OFFSET = 18
ARCHITECTURES = {b"\x3e": "x86_64", b"\xb7": "arm64"}


def sha256(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def architecture_of(binary: Path) -> str | None:
    with binary.open("rb") as opened:
        header = opened.read(MACHINE_OFFSET + 1)
    return ARCHITECTURES.get(header[MACHINE_OFFSET:]) if header.startswith(b"\x7fELF") else None


def bundle(binary: Path, out: Path) -> Path:
    """The name has the code's hash, because CloudFormation updates a function only if it changes."""
    file = out / f"{binary.parent.name}-{sha256(binary)[:12]}.zip"
    entry = zipfile.ZipInfo("bootstrap")
    entry.external_attr = 0o100755 << 16
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(entry, binary.read_bytes(), zipfile.ZIP_DEFLATED)
    return file


def pack_command(command: Path, out: Path) -> Path:
    """In an archive, because a download does not keep the permission to run it."""
    file = out / f"listings-mirror-{platform.system()}-{platform.machine()}.tar.gz".lower()
    with tarfile.open(file, "w:gz", compresslevel=6, dereference=True) as archive:
        archive.add(command, "listings-mirror")
    return file


def write_template(architecture: str, bundles: dict[str, Path], out: Path) -> Path:
    file = out / "template.json"
    pairs = [f"{name}={bundle.name}" for name, bundle in bundles.items()]
    program = [str(INFRA / "node_modules/.bin/tsx"), str(INFRA / "bin/template.ts")]
    file.write_bytes(subprocess.check_output([*program, architecture, *pairs]))
    return file


def remove_earlier(out: Path) -> None:
    """Only what an earlier run listed is removed, since the directory may be the user's own."""
    if (out / CHECKSUMS).exists():
        for line in (out / CHECKSUMS).read_text().splitlines():
            (out / Path(line.partition("  ")[2]).name).unlink(missing_ok=True)


def main(out: Path, command: Path, *binaries: Path) -> None:
    for file in (command, *binaries):
        if not file.is_file():
            sys.exit(f"{file} is missing: leave CODE_DIR and CLI unset to have it built.")
    architecture, *others = {architecture_of(binary) for binary in binaries}
    if architecture is None or others:
        sys.exit("The functions are not all Linux programs for one processor: run `make build`.")

    out.mkdir(parents=True, exist_ok=True)
    remove_earlier(out)
    bundles = {binary.parent.name: bundle(binary, out) for binary in binaries}
    template = write_template(architecture, bundles, out)
    files = sorted([*bundles.values(), template, pack_command(command, out)])
    (out / CHECKSUMS).write_text("".join(f"{sha256(file)}  {file.name}\n" for file in files))
    print(f"Wrote {len(files)} files and their checksums to {out}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
