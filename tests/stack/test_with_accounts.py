"""Further accounts on the stack, under the functions' own roles. These tests run in order, last."""

import contextlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from deployment import Deployment, request
from emulator import Inbox
from receiver import listening_receiver
from support import eventually
from vendor import API_KEY, Vendor

CAFE = ("--account", "cafe")
SECRET = "simulated-secret-2"


@pytest.fixture(scope="module")
def agency(mirror: Deployment, vendor: Vendor) -> Deployment:
    """The vendor's second account is `cafe`, and has the same location ids as the first."""
    assert mirror.post(b"{}", SECRET, "cafe")[0] == 404
    added = mirror.cli(
        *("account", "add", "cafe", "--pace", "thrifty"),
        LISTINGSAPI_KEY=f"{API_KEY}-2",
        LISTINGSAPI_WEBHOOK_SECRET=SECRET,
    )
    assert mirror.url + "cafe" in added.stdout
    vendor.control("2/settings", {"webhook_url": mirror.url + "cafe"})
    assert vendor.control("2/verify")["verified"]
    mirror.sync(*CAFE)
    return mirror


def test_its_import_equals_its_own_account(agency: Deployment, vendor: Vendor) -> None:
    assert vendor.control("2/differences", agency.rows("export", *CAFE)) == []
    assert agency.rows("status", *CAFE)[0]["pace"] == "thrifty"
    assert {record["account"] for record in agency.rows("export")} == {"bakery"}
    again = agency.cli("account", "add", "deli", succeeds=False, LISTINGSAPI_KEY=API_KEY)
    assert "here already, as bakery" in again.stderr


def test_the_same_bytes_are_two_events_that_say_whose_they_are(
    agency: Deployment, vendor: Vendor, bus: Inbox
) -> None:
    mark = str(uuid.uuid4())
    body = json.dumps({"event": "rankings.updated", "data": {"mark": mark}}).encode()
    assert agency.post(body, vendor.secret, "cafe")[0] == 401
    assert agency.post(body, SECRET)[0] == 401
    with listening_receiver() as receiver:
        agency.cli("destination", "add", "old", "--type", "vendor", "--url", receiver.url, *CAFE)
        assert agency.post(body, vendor.secret)[0] == agency.post(body, SECRET, "cafe")[0] == 200
        eventually(lambda: len(bus.holding(mark)) == 2, "both events")
        assert len(eventually(lambda: receiver.holding(mark), "the cafe's webhook")) == 1
        agency.cli("destination", "remove", "old", *CAFE)
    assert sorted(event["resources"] for event in bus.holding(mark)) == [
        ["listings-mirror:account:bakery"],
        ["listings-mirror:account:cafe"],
    ]


def test_its_alerts_name_it_and_its_key_reads_only_it(
    agency: Deployment, vendor: Vendor, topic: Inbox
) -> None:
    action = {"action": "add_review", "location": 7001, "rating": 1, "content": "Weak coffee."}
    with listening_receiver() as slack:
        agency.cli("destination", "add", "chat", "--type", "slack", "--url", slack.url, *CAFE)
        review = vendor.control("2/perform", action)["id"]
        (alert,) = eventually(
            lambda: agency.reconcile() or slack.holding("Weak coffee."), "the alert"
        )
        agency.cli("destination", "remove", "chat", *CAFE)
    assert b"[cafe] " in alert.body
    # The alert email is the first account's.
    own = vendor.add_review(1, "Burnt crust.")
    eventually(lambda: agency.reconcile() or topic.holding(own), "the first account's alert")
    assert topic.holding(review) == []
    for flags, status in [(CAFE, 200), ((), 404)]:
        key = agency.rows("key", "create", "shop", *flags)[0]["key"]
        url = agency.served_at("WebUrl") + f"v1/records/review/{review}"
        assert request("GET", url, None, {"Authorization": f"Bearer {key}"})[0] == status


def test_a_dead_letter_is_replayed_to_its_own_account(agency: Deployment) -> None:
    mark = str(uuid.uuid4())
    attributes = {"format": "2", "account": "cafe"}
    agency.aws["sqs"].send_message(
        QueueUrl=agency.outputs["DeadLetterQueueUrl"],
        MessageBody=json.dumps({"event": "rankings.updated", "mark": mark}),
        MessageAttributes={
            name: {"DataType": "String", "StringValue": value} for name, value in attributes.items()
        },
        MessageGroupId=mark,
        MessageDeduplicationId=mark,
    )
    agency.cli("replay", "--dead-letters")
    assert agency.deliveries_with(mark) == []
    assert any(mark in delivery["body"] for delivery in agency.rows("deliveries", *CAFE))


def test_accounts_that_are_added_at_once_all_keep_their_secrets(agency: Deployment) -> None:
    def add(label: str) -> None:
        agency.cli("account", "add", label, LISTINGSAPI_WEBHOOK_SECRET=f"of-{label}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(add, ["one", "two", "three"]))
    stored = agency.aws["secretsmanager"].get_secret_value(
        SecretId=agency.outputs["SigningSecretsName"]
    )
    assert sorted(json.loads(stored["SecretString"])) == ["cafe", "one", "three", "two"]


def test_a_purge_leaves_nothing_of_it_and_all_of_the_first(agency: Deployment) -> None:
    records = {record["id"] for record in agency.rows("export")}
    agency.cli("account", "remove", "cafe", "--purge", "--yes")
    agency.reconcile()
    for table in ["RecordsTable", "LogTable", "ConfigTable"]:
        pages = (
            agency.aws["dynamodb"].get_paginator("scan").paginate(TableName=agency.outputs[table])
        )
        assert [key for key in pages.search("Items[].pk.S") if key.startswith("cafe#")] == []
    assert {record["id"] for record in agency.rows("export")} >= records
    # A wrong signature makes ingest read the secrets again, five minutes early.
    eventually(lambda: agency.post(b"{}", "a guess", "cafe")[0] == 404, "ingest to forget it")


def test_a_secret_that_awaits_deletion_is_named_and_stops_no_run(keyless: Deployment) -> None:
    name, secrets = keyless.outputs["SigningSecretsName"], keyless.aws["secretsmanager"]
    with contextlib.suppress(secrets.exceptions.ResourceExistsException):
        secrets.create_secret(Name=name, SecretString="{}")
    secrets.delete_secret(SecretId=name)
    try:
        added = keyless.cli(
            "account", "add", "late", succeeds=False, LISTINGSAPI_WEBHOOK_SECRET="late-secret"
        )
        assert f"{name} awaits deletion" in added.stderr
        keyless.reconcile()
    finally:
        keyless.cli("account", "remove", "late", "--yes")
        secrets.restore_secret(SecretId=name)
