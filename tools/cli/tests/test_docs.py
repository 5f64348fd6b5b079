"""The manual matches the code: its links, settings, commands and sample event.

Build the binaries first.
"""

import functools
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CLI = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/listings-mirror"
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
SOURCE_SUFFIXES = {".rs", ".py", ".ts", ".js", ".html", ".mk", ".sh", ".toml", ".yml", ".env"}


def read(path: str) -> str:
    return (ROOT / path).read_text()


@functools.cache
def files() -> list[Path]:
    """The project's own files, without what is built, installed or frozen."""
    found = []
    for folder, folders, names in os.walk(ROOT):
        skipped = {"target", "node_modules", "cdk.out", "dist", "frozen"}
        folders[:] = [it for it in folders if it not in skipped and not it.startswith(".")]
        found += [Path(folder, name) for name in names]
    return found


def pages() -> list[Path]:
    return [file for file in files() if file.suffix == ".md"]


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> list[str]:
    targets = re.findall(r"\]\(([^)\s]+)\)", FENCED.sub("", page.read_text()))
    return [target for target in targets if "://" not in target]


def leads_somewhere(link: str, folder: Path, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_between_pages_lead_somewhere() -> None:
    found = [(page, link) for page in pages() for link in links(page)]
    assert found
    assert [it for it in found if not leads_somewhere(it[1], it[0].parent, it[0])] == []


def test_pages_named_in_comments_and_messages_exist() -> None:
    sources = [it for it in files() if it.suffix in SOURCE_SUFFIXES or it.name == "Makefile"]
    mention = re.compile(r"(?<![\w./-])[\w/-]+\.md\b(?:#[\w-]+)?")
    found = [(file, link) for file in sources for link in mention.findall(file.read_text())]
    assert found
    assert [it for it in found if not leads_somewhere(it[1], ROOT, it[0])] == []


def test_the_readme_links_to_every_page() -> None:
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set((ROOT / "docs").glob("*.md")) - linked == set()


def settings_table() -> list[list[str]]:
    """Each row's variable, stack setting and default."""
    rows = [line for line in read("docs/settings.md").splitlines() if line.startswith("|")]
    return [[cell.strip(" `") for cell in row.split("|")[1:4]] for row in rows[2:]]


def stack_settings() -> dict[str, str]:
    """Each setting's name, with the code that defines it."""
    source = read("infra/lib/settings.ts")
    schemas = source[source.index("export const mirrorSettings") : source.index("export type")]
    return dict(re.findall(r"^  (\w+): (.*(?:\n    .*)*)", schemas, re.MULTILINE))


def test_the_table_has_exactly_the_variables_that_a_user_can_set() -> None:
    name = r'"((?:MIRROR|LISTINGSAPI)_[A-Z_]+)"'
    of_config = re.findall(name, read("shared/deployment/src/config.rs"))
    of_secrets = re.findall(name, read("shared/deployment/src/host.rs"))
    command_line = "".join(file.read_text() for file in (ROOT / "tools/cli/src").rglob("*.rs"))
    of_flags = re.findall(f"env = {name}", command_line)
    documented = [variable for variable, _, _ in settings_table() if variable]
    assert sorted(documented) == sorted({*of_config, *of_secrets, *of_flags})


def test_the_table_has_exactly_the_stacks_settings() -> None:
    documented = [setting for _, setting, _ in settings_table() if setting]
    assert sorted(documented) == sorted(stack_settings())


def test_the_table_has_the_stacks_defaults() -> None:
    documented = {setting: default for _, setting, default in settings_table()}
    defaults = {
        setting: default[1].replace("RetentionDays.ONE_MONTH", "30")
        for setting, code in stack_settings().items()
        if (default := re.search(r"\.default\('?(.*?)'?\)", code))
    }
    assert defaults
    assert {setting: documented.get(setting) for setting in defaults} == defaults


@functools.cache
def help_of(*command: str) -> str:
    return subprocess.check_output([CLI, *command, "--help"], text=True)


def subcommands(*command: str) -> list[str]:
    listed = help_of(*command).partition("\nCommands:\n")[2].partition("\n\n")[0]
    return [name for name in re.findall(r"^  (\S+)", listed, re.MULTILINE) if name != "help"]


def test_every_command_is_in_the_reference() -> None:
    named = re.findall(r"`(\w+)", read("docs/commands.md"))
    assert subcommands()
    assert set(subcommands()) - set(named) == set()


def printed_commands() -> Iterator[list[str]]:
    """The words after `listings-mirror`, where a line of a shell block runs it."""
    command = re.compile(r"(?:^(?:\./)?|\$\()listings-mirror (.*)", re.MULTILINE)
    for page in pages():
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
            for words in command.findall(block.replace("\\\n", " ")):
                yield words.rstrip(")").split()


def test_printed_commands_use_only_flags_that_exist() -> None:
    commands = list(printed_commands())
    assert commands
    for words in commands:
        command = words[:2] if subcommands(words[0]) else words[:1]
        known = re.findall(r"--[\w-]+", help_of(*command))
        assert [it for it in words if it.startswith("--") and it not in known] == [], words


def test_the_sample_bus_event_is_what_the_sample_webhook_gives(tmp_path: Path) -> None:
    section = read("docs/records.md").partition("## Bus events")[2]
    documented = json.loads(re.findall(r"```json\n(.*?)```", section, re.DOTALL)[0])
    env = {"LISTINGSAPI_WEBHOOK_SECRET": "local-secret"}
    serve = [CLI, "serve", "--data-dir", tmp_path, "--listen", "127.0.0.1:0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(serve, env=env, **output) as server:
        try:
            urls = (re.search(r"http://[\d.:]+", line) for line in server.stdout)
            webhook = ROOT / "events/webhooks/interaction.review.json"
            send = [CLI, "send", webhook, "--url", next(filter(None, urls)).group()]
            subprocess.run(send, env=env, check=True)
            published = await_event(tmp_path / "bus.jsonl", documented["detail-type"])
        finally:
            server.terminate()

    for event in (documented, published):
        del event["id"], event["time"], event["detail"]["changed_at"]
    assert documented == published


def await_event(bus: Path, detail_type: str) -> dict:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        whole_lines = bus.read_bytes().split(b"\n")[:-1] if bus.exists() else []
        for event in map(json.loads, whole_lines):
            if event["detail-type"] == detail_type:
                return event
        time.sleep(0.1)
    raise AssertionError(f"no {detail_type} reached the bus")
