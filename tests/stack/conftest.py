"""One emulator for the whole run, and the stacks in it that several modules share."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from deployment import Deployment
from emulator import Aws, Inbox, emulated_aws
from keyless import KeylessAccount
from support import BINARIES, FUNCTIONS
from vendor import API_KEY, Vendor, simulated_vendor


@pytest.fixture(scope="session")
def directory(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds the emulator's log, where the functions' output also goes."""
    return tmp_path_factory.mktemp("stack")


@pytest.fixture(scope="session")
def code(directory: Path) -> Path:
    """The debug binaries, laid out as `cargo lambda build` would, to save compiling the SDK again."""
    for name in FUNCTIONS:
        bootstrap = directory / "code" / name / "bootstrap"
        bootstrap.parent.mkdir(parents=True)
        subprocess.run(["strip", "-o", bootstrap, BINARIES / name], check=True)
    return directory / "code"


@pytest.fixture(scope="session")
def aws(directory: Path) -> Iterator[Aws]:
    with emulated_aws(directory) as aws:
        yield aws


@pytest.fixture(scope="session")
def vendor(directory: Path) -> Iterator[Vendor]:
    with simulated_vendor(directory / "vendor.log", "--accounts=3") as vendor:
        yield vendor


@pytest.fixture(scope="session")
def deployed(aws: Aws, vendor: Vendor, code: Path, directory: Path) -> Deployment:
    settings = {
        "account": "bakery",
        "alertEmail": "owner@example.com",
        "apiLagSeconds": 0,
        "dashboard": True,
        "timeZone": "Europe/Paris",
        "vendorBaseUrl": vendor.url,
        "web": True,
    }
    return Deployment(aws, "prod", code, directory, **settings).deploy()


@pytest.fixture(scope="session")
def bus(aws: Aws, deployed: Deployment) -> Inbox:
    inbox = Inbox(aws)
    inbox.listen_to(deployed.outputs["EventBusName"])
    return inbox


@pytest.fixture(scope="session")
def topic(aws: Aws, deployed: Deployment) -> Inbox:
    inbox = Inbox(aws)
    aws["sns"].subscribe(
        TopicArn=deployed.outputs["AlertTopicArn"], Protocol="sqs", Endpoint=inbox.arn
    )
    return inbox


@pytest.fixture(scope="session")
def first_import(deployed: Deployment, vendor: Vendor, bus: Inbox, topic: Inbox) -> dict[str, Any]:
    """Sets the stack up, and notes the result of its import before any test changes the account."""
    secret = vendor.generate_secret(deployed.url)
    deployed.cli("setup", LISTINGSAPI_KEY=API_KEY, LISTINGSAPI_WEBHOOK_SECRET=secret)
    assert vendor.verifies()
    deployed.sync()
    records = deployed.rows("export")
    return {"records": records, "differences": vendor.control("differences", records)}


@pytest.fixture(scope="session")
def mirror(deployed: Deployment, first_import: dict[str, Any]) -> Deployment:
    return deployed


@pytest.fixture(scope="session")
def keyless(aws: Aws, code: Path, directory: Path) -> Deployment:
    """A stack that never gets an API key. It has no signing secret until a test asks for `first`."""
    return Deployment(aws, "keyless", code, directory, web=True).deploy()


@pytest.fixture(scope="session")
def first(keyless: Deployment) -> KeylessAccount:
    """The first account of that stack, once it has a secret and the workers have run."""
    account = KeylessAccount(keyless)
    keyless.cli("secret", "set", stdin=account.secret)
    keyless.reconcile()
    keyless.invoke("RelayFunction")
    return account
