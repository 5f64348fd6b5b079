"""`status` and `doctor` tell of the alarms that see what the tables cannot."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import pytest
from deployment import Deployment
from emulator import Aws
from receiver import listening_receiver


@pytest.fixture(scope="module")
def stack(aws: Aws, code: Path, directory: Path) -> Deployment:
    """It has no API key, so nothing but the alarms can make it unhealthy once it has a secret."""
    return Deployment(aws, "alarmed", code, directory).deploy()


@pytest.fixture(scope="module")
def healthy(stack: Deployment) -> Deployment:
    stack.aws["secretsmanager"].put_secret_value(
        SecretId=stack.outputs["WebhookSecretArn"], SecretString="a-signing-secret"
    )
    return stack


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
    actions = ["cloudformation:DescribeStacks", "sqs:GetQueueAttributes"]
    actions += [f"dynamodb:{action}" for action in ["GetItem", "BatchGetItem", "Query"]]
    statement = {"Effect": "Allow", "Action": actions, "Resource": "*"}
    policy = stack.aws["iam"].create_policy(
        PolicyName="monitor",
        PolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [statement]}),
    )
    return stack.aws.user_with(policy["Policy"]["Arn"])


# It runs first, while the stack has no secret.
def test_errors_that_a_missing_secret_explains_are_not_repeated(stack: Deployment) -> None:
    with raised(stack, "IngestErrors"):
        (problem,) = problems(stack)
    assert "no signing secret is set" in problem


@pytest.mark.parametrize(
    ("alarm", "cause", "fix"),
    [
        ("IngestThrottled", "Lambda concurrency", '"Concurrent executions"'),
        ("BadSignatures", "answered 401", "`listings-mirror secret set --stack alarmed`"),
        ("IngestErrors", "answered with an error", "/aws/lambda/alarmed-ingest"),
        ("QueueAge", "waited 15 minutes", "/aws/lambda/alarmed-consumer"),
        ("PublisherFailures", "did not reach the bus", "changes --republish"),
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
        doctor = healthy.cli("doctor", succeeds=False).stdout
    assert "FAIL  health: a webhook has waited 15 minutes" in doctor


def test_without_the_permission_status_warns_and_goes_on(healthy: Deployment) -> None:
    # The emulator checks no policy for CloudWatch's binary protocol, so a stand-in refuses.
    with listening_receiver() as cloudwatch:
        cloudwatch.status = 403
        env = monitor(healthy) | {"AWS_ENDPOINT_URL_CLOUDWATCH": cloudwatch.url}
        status = healthy.cli("status", **env)
    assert cloudwatch.holding("alarmed-QueueAge", 403)
    assert ": healthy" in status.stdout
    assert "needs cloudwatch:DescribeAlarms" in status.stderr
