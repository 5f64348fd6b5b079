"""An AWS account on loopback: ministack, with IAM enforced."""

import contextlib
import json
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
from support import free_port, server

REGION = "us-east-1"
LAMBDA_QUOTA = 200
INHERITED = ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "LANG"]


class Aws:
    def __init__(self, endpoint: str, directory: Path) -> None:
        self.endpoint = endpoint
        # Built from nothing, so that no profile, proxy or key of the developer's can take part.
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ} | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "CDK_HOME": str(directory / "cdk"),
            "TMPDIR": str(directory),
        }
        self._session = boto3.Session("test", "test", region_name=REGION)
        self._clients: dict[str, Any] = {}

    def __getitem__(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self._session.client(service, endpoint_url=self.endpoint)
        return self._clients[service]

    def user_with(self, policy_arn: str) -> dict[str, str]:
        """The credentials, as variables, of a new user who has one policy."""
        name = f"user-{uuid.uuid4()}"
        self["iam"].create_user(UserName=name)
        self["iam"].attach_user_policy(UserName=name, PolicyArn=policy_arn)
        key = self["iam"].create_access_key(UserName=name)["AccessKey"]
        return {
            "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
        }


class Inbox:
    """A queue that subscribes to a bus or a topic, and everything that has reached it."""

    def __init__(self, aws: Aws) -> None:
        self._sqs, self._events = aws["sqs"], aws["events"]
        self._url = self._sqs.create_queue(QueueName=f"inbox-{uuid.uuid4()}")["QueueUrl"]
        attributes = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=["QueueArn"])
        self.arn = attributes["Attributes"]["QueueArn"]
        statement = {
            "Effect": "Allow",
            "Principal": {"Service": ["events.amazonaws.com", "sns.amazonaws.com"]},
            "Action": "sqs:SendMessage",
            "Resource": self.arn,
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self._sqs.set_queue_attributes(QueueUrl=self._url, Attributes={"Policy": policy})
        self._received: list[dict[str, Any]] = []

    def listen_to(self, bus: str) -> None:
        rule = f"rule-{uuid.uuid4()}"
        pattern = '{"source": ["listings-mirror", "listings-mirror.vendor"]}'
        self._events.put_rule(Name=rule, EventPattern=pattern, EventBusName=bus)
        targets = [{"Id": "1", "Arn": self.arn}]
        self._events.put_targets(Rule=rule, Targets=targets, EventBusName=bus)

    def messages(self) -> list[dict[str, Any]]:
        receive = self._sqs.receive_message
        while batch := receive(QueueUrl=self._url, MaxNumberOfMessages=10).get("Messages"):
            for message in batch:
                self._received.append(json.loads(message["Body"]))
                self._sqs.delete_message(QueueUrl=self._url, ReceiptHandle=message["ReceiptHandle"])
        return list(self._received)

    def holding(self, *texts: str) -> list[dict[str, Any]]:
        """The messages whose JSON has each of these texts."""
        return [one for one in self.messages() if all(text in json.dumps(one) for text in texts)]


@contextlib.contextmanager
def emulated_aws(directory: Path) -> Iterator[Aws]:
    port = free_port()
    aws = Aws(f"http://127.0.0.1:{port}", directory)
    settings = {
        "AUTH": "true",
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        # Left alone, the quota depends on the machine's memory.
        "LAMBDA_ACCOUNT_CONCURRENCY": str(LAMBDA_QUOTA),
        # If it finds Docker, ministack removes the containers of other ministack runs.
        "DOCKER_HOST": f"unix://{directory}/no-docker",
    }
    command = [sys.executable, "-m", "ministack"]
    with server(command, port, aws.env | settings, directory / "ministack.log"):
        yield aws
