"""`doctor --deep` follows a probe through a stack, and names the stage that stops it."""

import contextlib
import json
from collections.abc import Iterator

import permissions
import pytest
from deployment import Deployment
from keyless import KeylessAccount
from receiver import listening_receiver

STAGES = ["ingest", "queue", "table", "feed", "relay"]


def examine(stack: Deployment, patience: int, succeeds: bool) -> dict:
    words = ["doctor", "--deep", "--format", "json", "--patience", str(patience)]
    user = permissions.for_doctor(stack, deep=True)
    return json.loads(stack.cli(*words, succeeds=succeeds, **user).stdout)


@contextlib.contextmanager
def broken(stack: Deployment, stage: str) -> Iterator[None]:
    def arn_of(output: str) -> str:
        table = stack.aws["dynamodb"].describe_table(TableName=stack.outputs[output])
        return table["Table"]["TableArn"]

    denial = {
        "ingest": ("IngestFunction", "sqs:SendMessage"),
        "queue": ("ConsumerFunction", "dynamodb:PutItem", arn_of("ControlTable")),
        "table": ("ConsumerFunction", "dynamodb:PutItem", arn_of("LogTable")),
        "feed": ("PublisherFunction", "dynamodb:PutItem"),
        "relay": ("RelayFunction", "dynamodb:PutItem"),
    }[stage]
    with stack.denied(*denial):
        yield


def test_a_probe_passes_every_stage_unseen_and_the_vendor_is_surveyed(mirror: Deployment) -> None:
    with listening_receiver() as receiver:
        mirror.cli("destination", "add", "watcher", "--type", "vendor", "--url", receiver.url)
        found = examine(mirror, 60, succeeds=True)
        mirror.invoke("RelayFunction")
        mirror.cli("destination", "remove", "watcher")
    assert [stage["stage"] for stage in found["stages"]] == STAGES
    assert found["vendor"]["questions"]["listing_type"] == "honoured"
    assert not receiver.holding("probe")
    assert not mirror.deliveries_with("probe")


@pytest.mark.parametrize("stage", STAGES)
def test_the_broken_stage_is_named(first: KeylessAccount, stage: str) -> None:
    with broken(first.stack, stage):
        assert examine(first.stack, 10, succeeds=False)["broken_stage"] == stage


def test_a_destination_is_tested_by_the_relay(first: KeylessAccount) -> None:
    with listening_receiver() as receiver:
        first.stack.cli("destination", "add", "tested", "--url", receiver.url)
        first.stack.cli("destination", "test", "tested")
        attempts = first.stack.rows("destination", "attempts", "tested")
        first.stack.cli("destination", "remove", "tested")
    # Only the relay keeps its attempts.
    assert [attempt["event"] for attempt in attempts] == ["test"]
