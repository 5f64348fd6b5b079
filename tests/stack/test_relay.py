"""The stack's relay, from a webhook or a sweep to a user's receiver, under its own role."""

import base64
import contextlib
import hmac
import json
from collections.abc import Iterator

from deployment import Deployment
from receiver import Receiver, listening_receiver
from standardwebhooks import Webhook
from support import eventually
from vendor import LOCATION, Vendor


@contextlib.contextmanager
def destination(mirror: Deployment, kind: str) -> Iterator[tuple[Receiver, str]]:
    """A receiver that is a destination of this type, named after it, and its secret."""
    with listening_receiver() as receiver:
        add = ["add", kind, "--type", kind, "--url", receiver.url, "--format", "json"]
        added = json.loads(mirror.cli("destination", *add).stdout)
        try:
            yield receiver, added["secret"]
        finally:
            mirror.cli("destination", "remove", kind)


def test_a_change_arrives_signed_and_is_retried_until_it_is_taken(
    mirror: Deployment, vendor: Vendor
) -> None:
    with destination(mirror, "changes") as (receiver, secret):
        receiver.status = 503
        review = vendor.add_review(5, "Très bon 😊")
        mirror.first_change(review)
        refused = eventually(lambda: receiver.holding(review, 503), "the first attempt")[0]
        receiver.status = 200
        taken = eventually(lambda: receiver.holding(review), "the retry")[0]

        assert taken.headers["webhook-id"] == refused.headers["webhook-id"]
        message = Webhook(secret).verify(taken.body, taken.headers)
        assert message["type"] == "review.created"
        assert message["data"]["after"]["content"] == "Très bon 😊"

        def last_success() -> str | None:
            (own,) = (it for it in mirror.rows("destination", "list") if it["name"] == "changes")
            return own["last_success_at"]

        eventually(last_success, "the list to show it")


def test_an_old_receiver_gets_the_exact_bytes_and_the_webhook_that_was_lost(
    mirror: Deployment, vendor: Vendor
) -> None:
    with destination(mirror, "vendor") as (receiver, _):
        announced = vendor.add_review(4, "Announced.")
        relayed = eventually(lambda: receiver.holding(announced), "the webhook")[0]
        (delivery,) = mirror.deliveries_with(announced)
        assert relayed.body == delivery["body"].encode()
        assert relayed.headers.get("x-mirror-origin") != "recovered"

        lost = vendor.add_review(4, "Never announced.", webhook_is_lost=True)
        mirror.sync("review")
        rebuilt = eventually(lambda: receiver.holding(lost), "the rebuilt event")[0]
        assert rebuilt.headers["x-mirror-origin"] == "recovered"
        event = json.loads(rebuilt.body)
        assert (event["event"], event["location_id"]) == ("interaction.review", str(LOCATION))
        assert event["account_id"] == json.loads(relayed.body)["account_id"]
        assert event["data"]["interaction"]["content"] == "Never announced."

        for request in (relayed, rebuilt):
            digest = base64.b64encode(hmac.digest(vendor.secret.encode(), request.body, "sha256"))
            assert request.headers["x-listingsapi-signature"] == f"sha256={digest.decode()}"


def test_a_group_gets_its_alerts_and_its_report(mirror: Deployment, vendor: Vendor) -> None:
    mirror.sync("location")
    with listening_receiver() as chat:
        flags = ["--location", f"code:store-{LOCATION}", "--max-rating", "3", "--report", "weekly"]
        mirror.cli("destination", "add", "region", "--type", "slack", "--url", chat.url, *flags)
        try:
            vendor.add_review(3, "Only so-so.")
            eventually(lambda: chat.holding("Only so-so"), "the alert")
            mirror.invoke("RelayFunction")
            mirror.cli("destination", "test", "region", "--report")
            assert chat.holding("Weekly report: ")
        finally:
            mirror.cli("destination", "remove", "region")
