"""Sends mail through aiosmtpd, a real SMTP server, with TLS and logins. Build the binaries first."""

import contextlib
import email
import json
import os
import shutil
import socket
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

ROOT = Path(__file__).resolve().parents[3]
CLI = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / "listings-mirror"
LOGIN = "alerts@shop.example:hunter22@"


class Provider:
    """Takes three recipients at a time, and refuses a greeting that is an address, as Google does."""

    def __init__(self) -> None:
        self.mails = []

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        session.host_name = hostname
        return ["421 4.7.0 Try again later"] if hostname.startswith("[") else responses

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("dead@"):
            return "550 5.1.1 No such user"
        if len(envelope.rcpt_tos) == 3:
            return "452 4.5.3 Too many recipients"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content)
        self.mails.extend((envelope.mail_from, to, message) for to in envelope.rcpt_tos)
        return "250 OK"


def tls_for(directory: Path, is_authority: bool = False) -> ssl.SSLContext:
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=mail"
    )
    authority = "TRUE" if is_authority else "FALSE"
    extensions = ["subjectAltName=IP:127.0.0.1", f"basicConstraints=CA:{authority}"]
    flags = [word for extension in extensions for word in ("-addext", extension)]
    subprocess.run([*command.split(), *flags], cwd=directory, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "cert.pem", directory / "key.pem")
    return context


def check_password(server, session, envelope, mechanism, login) -> AuthResult:
    return AuthResult(success=login.password == b"hunter22", handled=False)


@contextlib.contextmanager
def serving(**options) -> Iterator[tuple[Provider, str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    provider = Provider()
    server = Controller(provider, "127.0.0.1", port, authenticator=check_password, **options)
    server.start()
    try:
        yield provider, f"127.0.0.1:{port}"
    finally:
        server.stop()


def run(directory: Path, *words: str, stdin: str = "a-secret") -> subprocess.CompletedProcess:
    env = {"AWS_EC2_METADATA_DISABLED": "true", "SSL_CERT_FILE": str(directory / "cert.pem")}
    command = [CLI, *words, "--data-dir", directory / "mirror"]
    return subprocess.run(
        command, env=env, input=stdin, capture_output=True, text=True, check=False
    )


def send_test(directory: Path, url: str, to: str = "owner@example.com") -> dict:
    run(directory, "secret", "set")
    run(directory, "destination", "add", "mail", "--type", "email", "--url", url, "--to", to)
    return json.loads(run(directory, "destination", "test", "mail", "--format", "json").stdout)


def test_a_report_goes_through_the_mirrors_server_as_text_and_html(tmp_path: Path) -> None:
    add = ["destination", "add", "ada", "--type", "email", "--to", "ada@example.com"]
    run(tmp_path, "secret", "set")
    assert "secret set --smtp-url" in run(tmp_path, *add).stderr
    in_clear = run(tmp_path, "secret", "set", "--smtp-url", stdin="smtp://mail.example")
    assert "unencrypted" in in_clear.stderr

    with serving(tls_context=tls_for(tmp_path)) as (provider, host):
        url = f"smtp://{LOGIN}{host}?tls=required\n"
        run(tmp_path, "secret", "set", "--smtp-url", "--from", "hq@shop.example", stdin=url)
        run(tmp_path, *add, "--report", "monthly")
        run(tmp_path, "backup", str(tmp_path / "copy.zip"))
        shutil.rmtree(tmp_path / "mirror")
        run(tmp_path, "restore", str(tmp_path / "copy.zip"))
        tested = run(tmp_path, "destination", "test", "ada", "--report")
        assert tested.returncode == 0, tested.stderr

    ((sender, to, message),) = provider.mails
    assert (sender, to) == ("hq@shop.example", "ada@example.com")
    assert message["Subject"].startswith("Monthly report: ")
    assert [part.get_content_type() for part in message.get_payload()] == [
        "text/plain",
        "text/html",
    ]
    assert all(
        b"Nothing needs attention" in it.get_payload(decode=True) for it in message.get_payload()
    )


def test_each_good_address_gets_one_copy_from_the_login(tmp_path: Path) -> None:
    good = [f"store{number}@example.com" for number in range(8)]
    with serving(tls_context=tls_for(tmp_path), require_starttls=True) as (provider, host):
        to = " ".join([*good[:4], "Gone, Al <dead@example.com>", *good[4:]])
        attempt = send_test(tmp_path, f"smtp://{LOGIN}{host}?tls=required", to)

    assert [to for _, to, _ in provider.mails] == good
    assert {sender for sender, _, _ in provider.mails} == {"alerts@shop.example"}
    ids = {message["Message-ID"] for _, _, message in provider.mails}
    assert ids == {f"<{attempt['message_id']}@shop.example>"}
    assert (
        "dead@example.com: the SMTP server refused the address with 550 5.1.1" in attempt["error"]
    )


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("smtp://{login}{host}", {"require_starttls": True}, "add ?tls=required"),
        ("smtp://{host}", {"require_starttls": True}, "add ?tls=required"),
        ("smtp://{login}{host}", {"tls_context": None}, "offers no password login"),
        ("smtp://{login}{host}?tls=required", {"tls_context": None}, "does not offer STARTTLS"),
        ("smtp://sam:wrong@{host}?tls=required", {}, "check the user and password"),
        ("smtp://{host}?tls=required", {"auth_required": True}, "will not relay"),
        ("smtps://{login}{host}", {}, "does not speak TLS on that port"),
    ],
)
def test_each_error_names_its_own_cause(
    tmp_path: Path, url: str, options: dict, cause: str
) -> None:
    with serving(**{"tls_context": tls_for(tmp_path)} | options) as (provider, host):
        error = send_test(tmp_path, url.format(login=LOGIN, host=host))["error"]
    assert cause in error
    assert not provider.mails


def test_a_certificate_that_is_its_own_authority_is_explained(tmp_path: Path) -> None:
    with serving(tls_context=tls_for(tmp_path, is_authority=True)) as (_, host):
        error = send_test(tmp_path, f"smtp://{LOGIN}{host}?tls=required")["error"]
    assert "basicConstraints=CA:FALSE" in error
