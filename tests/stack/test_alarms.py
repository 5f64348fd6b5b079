"""Every front end tells of what the tables cannot show: the alarms, and a missing secret."""

import contextlib
import html
import json
import re
from collections.abc import Iterator

import permissions
import pytest
from console import Console
from deployment import Deployment, request
from keyless import KeylessAccount
from permissions import READ
from receiver import Receiver, listening_receiver
from support import eventually


@pytest.fixture(scope="module")
def healthy(first: KeylessAccount) -> Deployment:
    """It has no API key, so nothing but the alarms can make it unhealthy."""
    return first.stack


@pytest.fixture(scope="module")
def key(keyless: Deployment) -> str:
    return keyless.rows("key", "create", "monitor")[0]["key"]


@contextlib.contextmanager
def slack_destination(stack: Deployment) -> Iterator[Receiver]:
    with listening_receiver() as slack:
        stack.cli("destination", "add", "chat", "--type", "slack", "--url", slack.url)
        try:
            yield slack
        finally:
            stack.cli("destination", "remove", "chat")


@contextlib.contextmanager
def raised(stack: Deployment, *alarms: str) -> Iterator[None]:
    def set_state(state: str) -> None:
        for alarm in alarms:
            stack.aws["cloudwatch"].set_alarm_state(
                AlarmName=f"{stack.name}-{alarm}", StateValue=state, StateReason="a test"
            )

    set_state("ALARM")
    try:
        yield
    finally:
        set_state("OK")


def problems(stack: Deployment) -> list[str]:
    status = json.loads(stack.cli("status", "--format", "json", succeeds=False).stdout)
    assert not status["healthy"]
    return status["problems"]


def monitor(stack: Deployment) -> dict[str, str]:
    """A user who may do only what the first release's manual gave for `status`."""
    tables = dict.fromkeys(["RecordsTable", "LogTable", "ControlTable", "ConfigTable"], READ)
    return permissions.user(stack, ["sqs:GetQueueAttributes"], **tables)


def words(text: str) -> str:
    """Without the markup and the capitals, in which front ends differ."""
    return " ".join(re.findall(r"\w+", html.unescape(re.sub(r"<[^>]*>", " ", text)).lower()))


def await_on_the_web(stack: Deployment, key: str, expected: list[str]) -> None:
    def in_the_api() -> list[str]:
        url = stack.served_at("WebUrl") + "v1/status"
        status, body = request("GET", url, None, {"Authorization": f"Bearer {key}"})
        assert status == 200, body
        return json.loads(body)["problems"]

    console = Console(stack, key)
    eventually(lambda: in_the_api() == expected, f"the API to say {expected}")
    for text in ["Needs a look", *expected] if expected else ["Healthy"]:
        eventually(lambda text=text: words(text) in words(console.ask("")[1]), text)


def await_everywhere(stack: Deployment, key: str, problem: str) -> None:
    with slack_destination(stack) as slack:
        eventually(lambda: stack.invoke("RelayFunction") or slack.requests, "the alert")
    (alert,) = slack.requests
    assert words(problem) in words(alert.body.decode())
    await_on_the_web(stack, key, [problem])


# These two run first, while the stack has no secret.
def test_errors_that_a_missing_secret_explains_are_not_repeated(keyless: Deployment) -> None:
    with raised(keyless, "IngestErrors"):
        (problem,) = problems(keyless)
    assert "no signing secret is set" in problem


def test_a_missing_secret_is_told_everywhere(keyless: Deployment, key: str) -> None:
    (problem,) = problems(keyless)
    assert "no signing secret is set" in problem
    await_everywhere(keyless, key, problem)


def test_a_new_secret_ends_that_everywhere(healthy: Deployment, key: str) -> None:
    healthy.cli("status")
    await_on_the_web(healthy, key, [])


def test_an_alarm_is_told_everywhere(healthy: Deployment, key: str) -> None:
    with raised(healthy, "BadSignatures"):
        (problem,) = problems(healthy)
        await_everywhere(healthy, key, problem)
    await_on_the_web(healthy, key, [])


@pytest.mark.parametrize(
    ("alarm", "cause", "fix"),
    [
        ("IngestThrottled", "Lambda concurrency", '"Concurrent executions"'),
        ("BadSignatures", "answered 401", "`listings-mirror secret set --stack keyless`"),
        ("IngestErrors", "answered with an error", "/aws/lambda/keyless-ingest"),
        ("QueueAge", "waited 15 minutes", "/aws/lambda/keyless-consumer"),
        ("PublisherFailures", "did not reach the bus", "/aws/lambda/keyless-publisher"),
        ("RelayFailures", "relay keeps failing", "/aws/lambda/keyless-relay"),
    ],
)
def test_an_alarm_is_a_problem_while_it_is_raised(
    healthy: Deployment, alarm: str, cause: str, fix: str
) -> None:
    with raised(healthy, alarm):
        (problem,) = problems(healthy)
    assert cause in problem
    assert fix in problem
    assert healthy.cli("status").stderr == ""


def test_alarms_about_what_status_reads_itself_are_left_out(healthy: Deployment) -> None:
    with raised(healthy, "DeadLetters", "StaleSweep", "KeyRejected", "DestinationFailing"):
        healthy.cli("status")


def test_doctor_fails_on_an_alarm(healthy: Deployment) -> None:
    with raised(healthy, "QueueAge"):
        doctor = healthy.cli("doctor", succeeds=False, **permissions.for_doctor(healthy)).stdout
    assert "(needs " not in doctor, doctor
    assert "FAIL  health: a webhook has waited 15 minutes" in doctor


def test_without_the_permission_status_warns_and_goes_on(healthy: Deployment) -> None:
    # The emulator checks no policy for CloudWatch's binary protocol, so a stand-in refuses.
    with listening_receiver() as cloudwatch:
        cloudwatch.status = 403
        env = monitor(healthy) | {"AWS_ENDPOINT_URL_CLOUDWATCH": cloudwatch.url}
        status = healthy.cli("status", **env)
    assert cloudwatch.holding("keyless-QueueAge", 403)
    assert ": healthy" in status.stdout
    assert "needs cloudwatch:DescribeAlarms" in status.stderr
