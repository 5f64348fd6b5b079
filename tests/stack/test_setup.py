"""The life of a second stack in the account, from deploy to uninstall.

These tests share it, each further on in that life. One that runs alone gets there by its fixture.
"""

import contextlib
import json
import os
import pty
import select
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path

import pytest
from deployment import Deployment, run
from emulator import Aws, Inbox
from support import PATIENCE_SECONDS, eventually, free_port
from vendor import API_KEY, Vendor, simulated_vendor


@pytest.fixture(scope="module")
def other_vendor(directory: Path) -> Iterator[Vendor]:
    with simulated_vendor(directory / "other-vendor.log") as vendor:
        yield vendor


@pytest.fixture(scope="module")
def fresh(aws: Aws, other_vendor: Vendor, code: Path, directory: Path) -> Deployment:
    return Deployment(aws, "fresh", code, directory, vendorBaseUrl=other_vendor.url).deploy()


def stored(stack: Deployment, output: str) -> str:
    return stack.aws["secretsmanager"].get_secret_value(SecretId=stack.outputs[output])[
        "SecretString"
    ]


@pytest.fixture
def has_key(fresh: Deployment) -> None:
    if not stored(fresh, "ApiKeySecretArn"):
        fresh.cli("secret", "set", "--api-key", stdin=API_KEY)


@pytest.fixture
def has_secret(fresh: Deployment, other_vendor: Vendor, has_key: None) -> None:
    if not stored(fresh, "WebhookSecretArn"):
        fresh.cli("secret", "set", stdin=other_vendor.generate_secret(fresh.url))
        assert other_vendor.verifies()


@pytest.fixture
def has_locations(fresh: Deployment, has_secret: None) -> None:
    if not fresh.rows("list", "location"):
        fresh.sync("location")


def in_a_terminal(stack: Deployment, command: str, answers: dict[str, str]) -> str:
    """Runs a command, types each answer at its prompt, and returns all that the screen showed."""
    screen, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    process = subprocess.Popen(stack.command(command), env=stack.env, **streams)
    os.close(terminal)
    shown = b""

    def read() -> bytes:
        assert select.select([screen], [], [], PATIENCE_SECONDS)[0], shown
        return os.read(screen, 4096)

    for prompt, answer in answers.items():
        while prompt.encode() not in shown:
            shown += read()
        eventually(lambda: not termios.tcgetattr(screen)[3] & termios.ECHO, "echo to go off")
        os.write(screen, f"{answer}\n".encode())
    # Reading fails once the command has closed its end.
    with contextlib.suppress(OSError):
        while more := read():
            shown += more
    os.close(screen)
    assert process.wait() == 0, shown
    return shown.decode()


def test_without_a_secret_webhooks_are_refused_and_doctor_names_the_fix(fresh: Deployment) -> None:
    assert fresh.post(b"{}", "any secret")[0] == 503
    doctor = fresh.cli("doctor", succeeds=False).stdout
    assert "FAIL  signing secret: not set" in doctor
    assert "`listings-mirror setup --stack fresh`" in doctor
    assert "FAIL  alarms: nobody is subscribed" in doctor
    assert "no signing secret is set" in fresh.cli("status", succeeds=False).stdout


def test_deploy_checks_the_region_and_the_credentials_before_it_builds(aws: Aws) -> None:
    for unset, cause in [("REGION", "No AWS region is set"), ("KEY", "Could not sign in")]:
        env = {name: value for name, value in aws.env.items() if unset not in name}
        refused = run(["make", "deploy", "BUILD_FLAGS=--must-not-run"], env, succeeds=False)
        assert cause in refused.stderr
        assert "must-not-run" not in refused.stdout + refused.stderr


def test_a_mistyped_stack_name_is_explained_and_creates_nothing(fresh: Deployment) -> None:
    typo = Deployment(fresh.aws, "frseh", fresh.code, fresh.directory)
    typo.outputs = fresh.outputs
    assert 'no stack named "frseh" in us-east-1' in typo.cli("doctor", succeeds=False).stderr
    assert "no stack named frseh" in typo.make("deploy-code", succeeds=False).stderr
    assert "frseh" not in str(fresh.aws["lambda"].list_functions()["Functions"])


def test_a_rejected_key_is_not_stored(fresh: Deployment) -> None:
    refused = fresh.cli("setup", LISTINGSAPI_KEY="revoked-key", succeeds=False)
    assert "rejects this API key" in refused.stderr
    assert stored(fresh, "ApiKeySecretArn") == ""


def test_setup_without_a_terminal_or_a_secret_gives_the_url_and_stops(fresh: Deployment) -> None:
    half = fresh.cli("setup", LISTINGSAPI_KEY=f" {API_KEY}\r\n", succeeds=False)
    assert fresh.url in half.stdout
    assert "give the secret that it uses" in half.stdout
    assert "LISTINGSAPI_WEBHOOK_SECRET" in half.stderr
    assert stored(fresh, "ApiKeySecretArn") == API_KEY


@pytest.mark.usefixtures("has_key")
def test_setup_in_a_terminal_hides_the_secret_and_ends_verified(
    fresh: Deployment, other_vendor: Vendor
) -> None:
    secret = other_vendor.generate_secret(fresh.url)
    answers = {"Paste the API key": "", "Paste the signing secret": secret, "Its URL": ""}
    shown = in_a_terminal(fresh, "setup", answers)
    assert "Keeping the stored API key" in shown
    assert "Press Verify" in shown
    assert secret not in shown
    assert other_vendor.verifies()


@pytest.mark.usefixtures("has_secret")
def test_doctor_fails_until_the_alarms_reach_someone(fresh: Deployment) -> None:
    doctor = fresh.cli("doctor", succeeds=False).stdout
    assert doctor.count("FAIL") == 1, doctor
    assert "FAIL  alarms: nobody is subscribed" in doctor
    fresh.aws["sns"].subscribe(
        TopicArn=fresh.outputs["AlarmTopicArn"], Protocol="sqs", Endpoint=Inbox(fresh.aws).arn
    )
    assert f"ok    URL: {fresh.url}" in fresh.cli("doctor").stdout


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        (" \r\n", "no signing secret was given"),
        ("Signing secret:\nabc\n", "give the value alone"),
        ('"in-quotes"', "has quotes around it"),
        (API_KEY, "that is the API key"),
    ],
)
@pytest.mark.usefixtures("has_secret")
def test_a_bad_paste_leaves_the_working_secret(
    fresh: Deployment, other_vendor: Vendor, pasted: str, message: str
) -> None:
    assert message in fresh.cli("secret", "set", stdin=pasted, succeeds=False).stderr
    assert stored(fresh, "WebhookSecretArn") == other_vendor.secret


@pytest.mark.usefixtures("has_secret")
def test_rotation_reaches_a_warm_function(fresh: Deployment, other_vendor: Vendor) -> None:
    old, new = other_vendor.secret, other_vendor.generate_secret(fresh.url)
    assert not other_vendor.verifies()
    # The old value is often still exported; what is piped in wins.
    rotated = fresh.cli("secret", "set", stdin=f"\ufeff{new}\r\n", LISTINGSAPI_WEBHOOK_SECRET=old)
    assert "sends nothing until the endpoint is verified again" in rotated.stdout
    assert other_vendor.verifies()
    assert fresh.post(b"{}", old)[0] == 401
    review = other_vendor.add_review(5, "Signed with the new secret.")
    eventually(lambda: fresh.deliveries_with(review), "a delivery")


@pytest.mark.usefixtures("has_secret")
def test_a_revoked_key_is_found_and_replaced(fresh: Deployment, other_vendor: Vendor) -> None:
    other_vendor.control("settings", {"api_key": "second-key"})
    assert "FAIL  API key: Listings API rejects it" in fresh.cli("doctor", succeeds=False).stdout
    fresh.cli("secret", "set", "--api-key", stdin="second-key\n")
    fresh.sync("location")
    assert len(fresh.rows("list", "location")) == 2


@pytest.mark.usefixtures("has_locations")
def test_the_key_of_another_account_is_not_stored(fresh: Deployment, directory: Path) -> None:
    own_key = stored(fresh, "ApiKeySecretArn")
    with simulated_vendor(directory / "stranger.log", "--account-id=6150") as stranger:
        given = {"LISTINGSAPI_KEY": API_KEY, "LISTINGSAPI_BASE_URL": stranger.url}
        for command in (["setup"], ["secret", "set", "--api-key"]):
            refusal = fresh.cli(*command, succeeds=False, **given).stderr
            assert "belongs to account 6150, but this mirror holds account 5150" in refusal
    assert stored(fresh, "ApiKeySecretArn") == own_key


@pytest.mark.usefixtures("has_locations")
def test_doctor_tells_of_webhooks_from_another_account(
    fresh: Deployment, other_vendor: Vendor
) -> None:
    event = {"event": "profile.updated", "account_id": 6150, "location_id": "57001", "data": {}}
    assert fresh.post(json.dumps(event).encode(), other_vendor.secret)[0] == 200
    eventually(lambda: fresh.rows("deliveries", "--outcome", "quarantined"), "the quarantine")
    doctor = fresh.cli("doctor", succeeds=False).stdout
    assert "FAIL  account: webhooks come from account 6150" in doctor


@pytest.mark.usefixtures("has_secret")
def test_doctor_finds_each_thing_that_was_switched_off(fresh: Deployment) -> None:
    functions, outputs = fresh.aws["lambda"], fresh.outputs
    triggers = []
    for output in ("ConsumerFunction", "PublisherFunction"):
        listed = functions.list_event_source_mappings(FunctionName=outputs[output])
        triggers.append(listed["EventSourceMappings"][0]["UUID"])
        functions.update_event_source_mapping(UUID=triggers[-1], Enabled=False)
    fresh.aws["events"].disable_rule(Name=outputs["ScheduleRule"])
    functions.put_function_concurrency(
        FunctionName="fresh-consumer", ReservedConcurrentExecutions=0
    )
    fresh.aws["events"].delete_event_bus(Name=outputs["EventBusName"])

    doctor = fresh.cli("doctor", "--url", f"{fresh.url}wrong-path", succeeds=False).stdout
    for fix in [
        *(f"update-event-source-mapping --enabled --uuid {trigger}" for trigger in triggers),
        f"aws events enable-rule --name {outputs['ScheduleRule']}",
        "delete-function-concurrency --function-name fresh-consumer",
        "changes --republish",
        "404 Not Found: check the URL",
        "aws events create-event-bus --name fresh",
    ]:
        assert fix in doctor
    fresh.aws["events"].create_event_bus(Name=outputs["EventBusName"])


@pytest.mark.usefixtures("has_locations")
def test_user_data_outlives_the_stack_and_a_new_one_adopts_it(fresh: Deployment) -> None:
    fresh.cli("destination", "add", "kept", "--url", f"http://127.0.0.1:{free_port()}/")
    records = fresh.rows("list", "location")
    kept = {
        "recordsTableName": fresh.outputs["RecordsTable"],
        "configTableName": fresh.outputs["ConfigTable"],
    }
    printed = fresh.make("destroy", "--force").stdout
    assert all(table in printed for table in kept.values())
    tables = fresh.aws["dynamodb"].list_tables()["TableNames"]
    assert {name for name in tables if name.startswith("fresh-")} == set(kept.values())

    fresh.settings |= kept
    assert fresh.deploy().rows("list", "location") == records != []
    assert [row["name"] for row in fresh.rows("destination", "list")] == ["kept"]
