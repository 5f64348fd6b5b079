"""A table from point-in-time recovery brings back nothing that was removed, and loses nothing."""

import contextlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime

import permissions
import pytest
from deployment import Deployment, request
from emulator import Inbox
from keyless import KeylessAccount, Review
from receiver import listening_receiver
from support import eventually


def copy_table(stack: Deployment, output: str, name: str) -> str:
    """Returns the time of the copy."""
    time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    stack.aws["dynamodb"].restore_table_to_point_in_time(
        SourceTableName=stack.outputs[output], TargetTableName=name, UseLatestRestorableTime=True
    )
    return time


def items_of(stack: Deployment, output: str) -> str:
    pages = stack.aws["dynamodb"].get_paginator("scan").paginate(TableName=stack.outputs[output])
    return str(list(pages.search("Items[]")))


@contextlib.contextmanager
def just_upgraded(stack: Deployment) -> Iterator[None]:
    """An earlier release noted no safe tables, and gave its feed no id."""
    tables, table = stack.aws["dynamodb"], {"TableName": stack.outputs["ControlTable"]}
    keys = [{"pk": {"S": "default#document"}, "sk": {"S": name}} for name in ("tables", "feed")]
    note, feed = (tables.get_item(**table, Key=key)["Item"] for key in keys)
    head = json.loads(feed["body"]["S"])
    del head["id"]
    tables.put_item(**table, Item=feed | {"body": {"S": json.dumps(head)}})
    tables.delete_item(**table, Key=keys[0])
    yield
    for item in (note, feed):
        tables.put_item(**table, Item=item)


def answer_to(stack: Deployment, key: str) -> int:
    url = stack.served_at("WebUrl") + "v1/records/review"
    return request("GET", url, None, {"Authorization": f"Bearer {key}"})[0]


def accounts(stack: Deployment) -> set[str]:
    return {row["account"] for row in stack.rows("account", "list")}


def test_restored_records_lack_what_was_removed_and_have_what_came_since(
    first: KeylessAccount,
) -> None:
    stack = first.stack
    stack.reconcile()
    key = stack.rows("key", "create", "reader")[0]["key"]
    client = KeylessAccount(stack, "purged").add()
    kept, erased = first.deliver(Review.at(7001)), first.deliver(Review.at(7001))
    at_purged_location = first.deliver(Review.at(7002))
    of_purged_account = client.deliver(Review.at(7001))
    copied_at = copy_table(stack, "RecordsTable", "keyless-records-copy")

    later, later_erased = first.deliver(Review.at(7001)), first.deliver(Review.at(7001))
    for review in (erased, later_erased):
        stack.cli("erase", "review", review.id, "--yes")
    stack.cli("purge", "location", "7002", "--yes")
    stack.cli("account", "remove", "purged", "--purge", "--yes")
    removed = [erased, later_erased, at_purged_location, of_purged_account]

    with listening_receiver() as receiver:
        stack.cli("destination", "add", "app", "--url", receiver.url)
        stack.settings["recordsTableName"] = "keyless-records-copy"
        stack.deploy()
        assert of_purged_account.text in items_of(stack, "RecordsTable")
        assert later.text not in items_of(stack, "RecordsTable")
        assert answer_to(stack, key) == 503
        assert "listings-mirror restore" in stack.cli("list", "review", succeeds=False).stderr

        # It is the same for a stack that gets its table in the deploy that upgrades it.
        with just_upgraded(stack):
            assert answer_to(stack, key) == 503
            with pytest.raises(AssertionError, match="listings-mirror restore"):
                stack.reconcile()

        bus = Inbox(stack.aws)
        bus.listen_to(stack.outputs["EventBusName"])
        stack.cli("restore", "--restored-to", copied_at, **permissions.for_restore(stack))
        assert answer_to(stack, key) == 200
        # An upgrade does not stop a stack that was restored before it.
        with just_upgraded(stack):
            stack.cli("list", "review")
        assert "list" in first.places_with(later.text)

        # The vendor still has the text, and sends it with each edit.
        for review in (erased, later_erased):
            first.deliver(review, rating=5)
        last = first.deliver(Review.at(7001))
        for text in (kept.text, later.text, at_purged_location.id, last.text):
            eventually(lambda text=text: receiver.holding(text) and bus.holding(text), text)
        stack.cli("destination", "remove", "app")

    for review in removed:
        assert first.places_with(review.text) == []
        assert review.text not in items_of(stack, "RecordsTable")
        assert receiver.holding(review.text) == bus.holding(review.text) == []
    assert of_purged_account.id not in items_of(stack, "RecordsTable")
    assert "purged" not in accounts(stack)


def test_a_restored_config_revives_no_destination_or_key_and_loses_no_account(
    first: KeylessAccount,
) -> None:
    stack = first.stack

    with listening_receiver() as kept, listening_receiver() as removed:
        keys = {}
        for name, receiver in [("kept", kept), ("removed", removed)]:
            stack.cli("destination", "add", name, "--url", receiver.url)
            keys[name] = stack.rows("key", "create", name)[0]["key"]
        former = KeylessAccount(stack, "left").add()
        former.deliver(Review.at(7001))
        stack.reconcile()
        former_key = stack.rows("key", "create", "site", *former.flags)[0]["key"]
        copied_at = copy_table(stack, "ConfigTable", "keyless-config-copy")

        stack.cli("destination", "remove", "removed")
        stack.cli("key", "revoke", "removed")
        stack.cli("account", "remove", "left", "--purge", "--yes")
        newcomer = KeylessAccount(stack, "newcomer").add()
        of_newcomer = newcomer.deliver(Review.at(7001))

        stack.settings["configTableName"] = "keyless-config-copy"
        stack.deploy()
        assert "destination#removed" in items_of(stack, "ConfigTable")
        with pytest.raises(AssertionError, match="listings-mirror restore"):
            stack.reconcile()
        assert {answer_to(stack, key) for key in [*keys.values(), former_key]} == {503}
        meanwhile = Review.at(7001)
        assert stack.post(meanwhile.webhook(4), first.secret)[0] == 200
        stack.invoke("RelayFunction")
        assert kept.holding(meanwhile.id) == removed.requests == []

        restored = stack.cli(
            "restore", "--restored-to", copied_at, **permissions.for_restore(stack)
        )
        review = first.deliver(Review.at(7001))
        for sent in (meanwhile, review):
            eventually(lambda sent=sent: kept.holding(sent.id), "the change")
        stack.invoke("RelayFunction")
        assert removed.requests == []
        assert (answer_to(stack, keys["kept"]), answer_to(stack, keys["removed"])) == (200, 401)
        stack.cli("destination", "remove", "kept")

    assert "destination#removed" not in items_of(stack, "ConfigTable")
    assert "left#" not in items_of(stack, "ConfigTable")
    assert answer_to(stack, former_key) == 401
    assert "newcomer was added after the backup" in restored.stdout
    assert accounts(stack) == {"default", "newcomer"}
    for review in (of_newcomer, newcomer.deliver(Review.at(7001))):
        assert "list" in newcomer.places_with(review.text)
    assert json.loads(stack.cli("status", "--format", "json").stdout)["healthy"]
