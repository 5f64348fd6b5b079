"""Webhooks and sweeps, through the functions to a subscriber."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

from deployment import Deployment
from emulator import Inbox
from support import ROOT, eventually
from vendor import Vendor


def unknown_event() -> tuple[str, bytes]:
    mark = str(uuid.uuid4())
    return mark, json.dumps({"event": "rankings.updated", "data": {"mark": mark}}).encode()


def stream_records(mirror: Deployment, text: str) -> list[dict[str, Any]]:
    log = mirror.aws["dynamodb"].describe_table(TableName=mirror.outputs["LogTable"])["Table"]
    streams, stream = mirror.aws["dynamodbstreams"], {"StreamArn": log["LatestStreamArn"]}
    (shard,) = streams.describe_stream(**stream)["StreamDescription"]["Shards"]
    start = streams.get_shard_iterator(
        **stream, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
    )
    records = streams.get_records(ShardIterator=start["ShardIterator"], Limit=1000)["Records"]
    return [record for record in records if text in str(record)]


def publish(mirror: Deployment, records: list[dict[str, Any]]) -> Any:
    answer = mirror.aws["lambda"].invoke(
        FunctionName=mirror.outputs["PublisherFunction"],
        Payload=json.dumps({"Records": records}, default=lambda time: time.timestamp()),
    )
    return json.load(answer["Payload"])


def test_first_import_equals_the_account(first_import: dict[str, Any]) -> None:
    assert {"location", "listing", "review"} <= {
        record["kind"] for record in first_import["records"]
    }
    assert first_import["differences"] == []


def test_a_review_reaches_a_subscriber_as_a_vendor_event_and_as_a_change(
    mirror: Deployment, vendor: Vendor, bus: Inbox
) -> None:
    review = vendor.add_review(5, "Très bon 😊")
    (relayed,) = eventually(
        lambda: bus.holding(review, "listings-mirror.vendor"), "the vendor event"
    )
    assert relayed["detail-type"] == "interaction.review"
    assert relayed["detail"]["data"]["interaction"]["content"] == "Très bon 😊"

    mirror.first_change(review)
    (change,) = eventually(lambda: bus.holding(review, "review.created"), "the change")
    assert change["source"] == "listings-mirror"
    assert (change["detail"]["account"], change["detail"]["origin"]) == ("bakery", "webhook")
    assert change["detail"]["after"]["content"] == "Très bon 😊"


def test_the_schedule_recovers_a_review_whose_webhook_was_lost(
    mirror: Deployment, vendor: Vendor, bus: Inbox, topic: Inbox
) -> None:
    review = vendor.add_review(1, "Nobody told you.", webhook_is_lost=True)
    # This only makes the sweep due, 15 minutes early. Nothing here runs the reconciler.
    mirror.cli("sync", "review")
    (change,) = eventually(lambda: bus.holding(review, "review.created"), "the scheduled run")
    assert change["detail"]["origin"] == "recovered"
    assert mirror.deliveries_with(review) == []
    eventually(lambda: topic.holding(review), "its alert")


def test_a_low_review_alerts_once(mirror: Deployment, vendor: Vendor, topic: Inbox) -> None:
    review = vendor.add_review(2, "The rye was stale.")
    store = mirror.first_change(review)["location_name"]
    (alert,) = eventually(lambda: topic.holding(review), "the alert")
    assert store in alert["Subject"]
    assert "The rye was stale." in alert["Message"]

    # The stream is at-least-once, so hand the publisher the same entries again.
    again = stream_records(mirror, review)
    assert any("#change" in str(entry) for entry in again)
    assert publish(mirror, again) == {"batchItemFailures": []}

    later = vendor.add_review(1, "So was the spelt.")
    mirror.first_change(later)
    eventually(lambda: topic.holding(later), "the next alert")
    assert len(topic.holding(review)) == 1


def test_a_duplicate_is_acknowledged_and_applied_once(mirror: Deployment, vendor: Vendor) -> None:
    (repeated, body), (last, last_body) = unknown_event(), unknown_event()
    assert [mirror.post(one, vendor.secret)[0] for one in (body, body, last_body)] == [200] * 3
    eventually(lambda: mirror.deliveries_with(last), "the delivery after the duplicate")
    assert len(eventually(lambda: mirror.deliveries_with(repeated), "the delivery")) == 1


def test_what_the_queue_did_not_take_is_not_acknowledged(
    mirror: Deployment, vendor: Vendor
) -> None:
    """Also the proof that the emulator enforces the functions' roles."""
    with mirror.denied("IngestFunction", "sqs:SendMessage"):
        assert mirror.post(unknown_event()[1], vendor.secret)[0] == 503


def test_a_dead_letter_is_reported_and_replayed(mirror: Deployment, vendor: Vendor) -> None:
    sqs, queue = mirror.aws["sqs"], {"QueueUrl": mirror.outputs["QueueUrl"]}
    usual = sqs.get_queue_attributes(**queue, AttributeNames=["VisibilityTimeout"])["Attributes"]

    def dead_letters() -> int:
        name = "ApproximateNumberOfMessages"
        url = mirror.outputs["DeadLetterQueueUrl"]
        return int(
            sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[name])["Attributes"][name]
        )

    # Ten attempts would otherwise take half an hour.
    sqs.set_queue_attributes(**queue, Attributes={"VisibilityTimeout": "1"})
    with mirror.denied("ConsumerFunction", "dynamodb:*"):
        review = vendor.add_review(4, "Sent during an outage.")
        eventually(dead_letters, "a dead letter")
    sqs.set_queue_attributes(**queue, Attributes=usual)
    assert mirror.deliveries_with(review) == []

    doctor = mirror.cli("doctor", succeeds=False).stdout
    assert "FAIL  dead letters: 1 waiting" in doctor
    assert "`listings-mirror replay --dead-letters --stack prod`" in doctor

    mirror.cli("replay", "--dead-letters", "--dry-run")
    assert dead_letters() == 1
    mirror.cli("replay", "--dead-letters")
    assert dead_letters() == 0
    (delivery,) = eventually(lambda: mirror.deliveries_with(review), "the replayed delivery")
    assert delivery["outcome"] == "applied"
    assert mirror.first_change(review)["after"]["content"] == "Sent during an outage."


def test_a_dead_letter_without_a_time_of_receipt_takes_the_queues(mirror: Deployment) -> None:
    text, body = unknown_event()
    mirror.aws["sqs"].send_message(
        QueueUrl=mirror.outputs["DeadLetterQueueUrl"],
        MessageBody=body.decode(),
        MessageGroupId="by-hand",
        MessageDeduplicationId=text,
    )
    queued_by = datetime.now(UTC)
    mirror.cli("replay", "--dead-letters")
    (delivery,) = mirror.deliveries_with(text)
    assert datetime.fromisoformat(delivery["received_at"]) <= queued_by


def test_a_dead_letter_is_logged_before_it_expires(mirror: Deployment) -> None:
    def dead_letter(age: timedelta, **attributes: str) -> str:
        mark, body = unknown_event()
        attributes["received_at_ms"] = str(int((datetime.now(UTC) - age).timestamp() * 1000))
        mirror.aws["sqs"].send_message(
            QueueUrl=mirror.outputs["DeadLetterQueueUrl"],
            MessageBody=body.decode(),
            MessageAttributes={
                name: {"DataType": "String", "StringValue": value}
                for name, value in attributes.items()
            },
            MessageGroupId=mark,
            MessageDeduplicationId=mark,
        )
        return mark

    young, old = dead_letter(timedelta(days=11)), dead_letter(timedelta(days=13))
    unappliable = dead_letter(timedelta(days=13), format="2", account="not a label")
    mirror.invoke("ConsumerFunction")
    assert [one["outcome"] for one in mirror.deliveries_with(old)] == ["ignored"]
    (logged,) = mirror.deliveries_with(unappliable)
    assert logged["outcome"] == "quarantined"
    assert "dead letter" in logged["cause"]

    assert mirror.deliveries_with(young) == []
    assert "Redrove 1 dead letter" in mirror.cli("replay", "--dead-letters").stderr
    (replayed,) = mirror.rows("replay", logged["id"])
    assert replayed["outcome"] == "ignored"


def test_what_the_stream_gives_up_on_reaches_the_bus(
    mirror: Deployment, vendor: Vendor, bus: Inbox
) -> None:
    functions, publisher = mirror.aws["lambda"], mirror.outputs["PublisherFunction"]
    (trigger,) = functions.list_event_source_mappings(FunctionName=publisher)["EventSourceMappings"]
    mark, body = unknown_event()

    # The trigger is stopped, and the test gives the publisher its one attempt.
    functions.update_event_source_mapping(UUID=trigger["UUID"], Enabled=False)
    try:
        assert mirror.post(body, vendor.secret)[0] == 200
        entries = eventually(lambda: stream_records(mirror, mark), "the stream's record")
        with mirror.denied("PublisherFunction", "events:PutEvents"):
            assert publish(mirror, entries)["batchItemFailures"]
        assert bus.holding(mark) == []
        eventually(lambda: mirror.invoke("PublisherFunction") or bus.holding(mark), "the event")
    finally:
        functions.update_event_source_mapping(UUID=trigger["UUID"], Enabled=True)


def test_doctor_notices_when_the_alert_email_is_no_longer_subscribed(mirror: Deployment) -> None:
    sns, topic = mirror.aws["sns"], {"TopicArn": mirror.outputs["AlarmTopicArn"]}
    for subscription in sns.list_subscriptions_by_topic(**topic)["Subscriptions"]:
        if subscription["Protocol"] == "email":
            sns.unsubscribe(SubscriptionArn=subscription["SubscriptionArn"])
    doctor = mirror.cli("doctor").stdout
    sns.subscribe(**topic, Protocol="email", Endpoint="owner@example.com")
    assert "warn  alarms: owner@example.com gets nothing" in doctor
    assert "--protocol email --notification-endpoint owner@example.com" in doctor


def test_all_26_events_are_applied_and_relayed(
    mirror: Deployment, vendor: Vendor, bus: Inbox
) -> None:
    files = (ROOT / "events/webhooks").glob("*.json")
    bodies = {
        file.stem: file.read_bytes() for file in files if file.stem != "endpoint.verification"
    }
    assert len(bodies) == 26
    for name, body in bodies.items():
        assert mirror.post(body, vendor.secret)[0] == 200, name

    def all_relayed() -> bool:
        relayed = [(event["detail-type"], event["detail"]) for event in bus.messages()]
        return all((name, json.loads(body)) in relayed for name, body in bodies.items())

    eventually(all_relayed, "26 events on the bus")
    outcomes = {row["body"].encode(): row["outcome"] for row in mirror.rows("deliveries")}
    assert {name: outcomes.get(body) for name, body in bodies.items()} == dict.fromkeys(
        bodies, "applied"
    )


def test_an_alarm_tells_the_topic_what_to_do(mirror: Deployment, topic: Inbox) -> None:
    alarm = {"AlarmName": "prod-KeyRejected", "StateValue": "ALARM", "StateReason": "a test"}
    mirror.aws["cloudwatch"].set_alarm_state(**alarm)
    (notice,) = eventually(lambda: topic.holding("prod-KeyRejected"), "the alarm")
    assert "listings-mirror secret set --api-key --stack prod" in notice["Message"]
