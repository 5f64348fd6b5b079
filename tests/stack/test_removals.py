"""An erasure or a purge reaches every place, under the roles and permissions that it really has."""

import json
from datetime import datetime, timedelta

import permissions
import pytest
from console import Console
from deployment import Deployment
from emulator import Inbox
from keyless import KeylessAccount, Review
from receiver import listening_receiver
from standardwebhooks import Webhook
from support import eventually


@pytest.fixture(scope="module")
def console(first: KeylessAccount) -> Console:
    return Console(first.stack, first.stack.rows("key", "create", "eraser", "--admin")[0]["key"])


def age_the_request(stack: Deployment) -> None:
    """Saves the minute for which the reconciler lets a request settle."""
    tables, table = stack.aws["dynamodb"], {"TableName": stack.outputs["ControlTable"]}
    key = {"pk": {"S": "default#document"}, "sk": {"S": "clearing"}}
    item = tables.get_item(**table, Key=key)["Item"]
    clearing = json.loads(item["body"]["S"])
    asked_at = datetime.fromisoformat(clearing["asked_at"]) - timedelta(minutes=1)
    clearing["asked_at"] = asked_at.isoformat()
    tables.put_item(**table, Item=item | {"body": {"S": json.dumps(clearing)}})


def test_the_console_erases_under_its_own_role(first: KeylessAccount, console: Console) -> None:
    review = first.deliver(Review.at(7001))
    assert first.places_with(review.text) == ["list", "deliveries", "changes"]
    assert console.ask(f"reviews/{review.id}/erase")[0] == 200
    assert console.ask(f"reviews/{review.id}/erase", console.token())[0] == 303
    assert console.location.endswith("=erased")
    assert first.places_with(review.text) == []


def test_the_reconciler_finishes_an_erasure_that_the_console_could_not(
    first: KeylessAccount, console: Console
) -> None:
    stack, review, token = first.stack, first.deliver(Review.at(7001)), console.token()
    log = stack.aws["dynamodb"].describe_table(TableName=stack.outputs["LogTable"])["Table"]
    with stack.denied("ReconcilerFunction", "dynamodb:Query", log["TableArn"]):
        with stack.denied("WebFunction", "dynamodb:Query", log["TableArn"]):
            assert console.ask(f"reviews/{review.id}/erase", token)[0] == 303
        assert console.location.endswith("=erasing")
        assert first.places_with(review.text) == ["deliveries", "changes"]
        age_the_request(stack)

    stack.reconcile()
    assert first.places_with(review.text) == []


def test_the_purge_of_an_account_is_told_to_the_bus_and_to_its_destination(
    first: KeylessAccount,
) -> None:
    stack, bus = first.stack, Inbox(first.stack.aws)
    bus.listen_to(stack.outputs["EventBusName"])
    client = KeylessAccount(stack, "former").add(**permissions.for_account_add(stack))
    review, kept = client.deliver(Review.at(7001), rating=1), first.deliver(Review.at(7001))

    with listening_receiver() as receiver:
        add = ["destination", "add", "poor", "--url", receiver.url, "--where", "rating<=2"]
        secret = stack.rows(*add, *client.flags)[0]["secret"]
        purge = ["account", "remove", "former", "--purge", "--yes"]
        stack.cli(*purge, **permissions.for_account_purge(stack))
        (request,) = receiver.holding("review.deleted")
    (event,) = eventually(lambda: bus.holding("review.deleted"), "the deletion on the bus")

    for change in (Webhook(secret).verify(request.body, request.headers)["data"], event["detail"]):
        assert (change["account"], change["id"]) == ("former", review.id)
        assert change["origin"] == "erasure"
        assert review.text not in str(change)
    assert first.places_with(kept.text) == ["list", "deliveries", "changes"]
