"""A stack in the emulator, handled through `make` and the command line as a user would."""

import base64
import contextlib
import hmac
import json
import platform
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from emulator import Aws
from support import BINARIES, PATIENCE_SECONDS, ROOT, eventually

ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "x86_64"

Completed = subprocess.CompletedProcess[str]


class Deployment:
    def __init__(self, aws: Aws, name: str, code: Path, directory: Path, **settings: Any) -> None:
        self.aws = aws
        self.name = name
        self.code = code
        self.directory = directory
        self.settings = {"emulator": True, "architecture": ARCHITECTURE, **settings}
        self.outputs: dict[str, str] = {}

    def make(self, target: str, *cdk_flags: str, succeeds: bool = True, **more: str) -> Completed:
        settings = self.directory / f"{self.name}.json"
        settings.write_text(json.dumps(self.settings))
        flags = " ".join([*cdk_flags, "--output", str(self.directory / "cdk.out")])
        variables = {
            "STACK": self.name,
            "SETTINGS": settings,
            "CODE_DIR": self.code,
            "CDK_FLAGS": flags,
            **more,
        }
        command = ["make", target, *(f"{name}={value}" for name, value in variables.items())]
        return run(command, self.aws.env, succeeds=succeeds)

    def deploy(self) -> "Deployment":
        self.make("deploy", "--require-approval=never")
        return self.read_outputs()

    def apply(self, template: dict[str, Any], parameters: dict[str, str]) -> None:
        """Creates or updates the stack with CloudFormation alone."""
        stacks, bucket = self.aws["cloudformation"], "templates"
        self.aws["s3"].create_bucket(Bucket=bucket)
        self.aws["s3"].put_object(Bucket=bucket, Key=self.name, Body=json.dumps(template))
        (stacks.update_stack if self.outputs else stacks.create_stack)(
            StackName=self.name,
            TemplateURL=f"{self.aws.endpoint}/{bucket}/{self.name}",
            Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
            Capabilities=["CAPABILITY_IAM"],
        )
        eventually(lambda: "PROGRESS" not in self.describe()["StackStatus"], "the stack")
        stack = self.describe()
        assert stack["StackStatus"] in ("CREATE_COMPLETE", "UPDATE_COMPLETE"), stack
        self.read_outputs()

    def describe(self) -> dict[str, Any]:
        return self.aws["cloudformation"].describe_stacks(StackName=self.name)["Stacks"][0]

    def read_outputs(self) -> "Deployment":
        stack = self.describe()
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}
        self._detach_error_alarms()
        return self

    def _detach_error_alarms(self) -> None:
        """The emulator ignores dimensions, so any error in any stack would raise these two."""
        cloudwatch = self.aws["cloudwatch"]
        names = [f"{self.name}-PublisherFailures", f"{self.name}-RelayFailures"]
        for alarm in cloudwatch.describe_alarms(AlarmNames=names)["MetricAlarms"]:
            kept = ["AlarmName", "AlarmDescription", "AlarmActions", "Namespace", "Statistic"]
            kept += ["Period", "EvaluationPeriods", "Threshold", "ComparisonOperator"]
            cloudwatch.put_metric_alarm(MetricName="Never", **{name: alarm[name] for name in kept})
            cloudwatch.set_alarm_state(
                AlarmName=alarm["AlarmName"], StateValue="OK", StateReason="detached"
            )

    def served_at(self, output: str) -> str:
        """Where the emulator serves a Function URL. The one it reports is a real AWS host name."""
        url_id = urlsplit(self.outputs[output]).netloc.split(".")[0]
        return f"{self.aws.endpoint}/_aws/lambda-url/{url_id}/"

    @property
    def url(self) -> str:
        return self.served_at("WebhookUrl")

    @property
    def env(self) -> dict[str, str]:
        return self.aws.env | {"MIRROR_WEBHOOK_URL": self.url}

    def command(self, *words: str) -> list[str]:
        return [str(BINARIES / "listings-mirror"), *words, "--stack", self.name]

    def cli(self, *words: str, stdin: str = "", succeeds: bool = True, **env: str) -> Completed:
        return run(self.command(*words), self.env | env, stdin=stdin, succeeds=succeeds)

    def rows(self, *words: str) -> list[dict[str, Any]]:
        output = self.cli(*words, "--format", "jsonl").stdout
        return [json.loads(line) for line in output.split("\n") if line]

    def invoke(self, output: str) -> None:
        """Runs a function now, to save waiting a minute for its schedule."""
        event = (ROOT / "events/lambda/reconciler-schedule.json").read_bytes()
        answer = self.aws["lambda"].invoke(FunctionName=self.outputs[output], Payload=event)
        assert "FunctionError" not in answer, answer["Payload"].read()

    @contextlib.contextmanager
    def denied(self, function_output: str, action: str, resource: str = "*") -> Iterator[None]:
        """Takes a permission from a function's role for a while."""
        name = self.outputs[function_output]
        role = self.aws["lambda"].get_function_configuration(FunctionName=name)["Role"]
        policy = {"RoleName": role.rsplit("/", 1)[1], "PolicyName": "outage"}
        statement = {"Effect": "Deny", "Action": action, "Resource": resource}
        document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self.aws["iam"].put_role_policy(**policy, PolicyDocument=document)
        try:
            yield
        finally:
            self.aws["iam"].delete_role_policy(**policy)

    def reconcile(self) -> None:
        self.invoke("ReconcilerFunction")

    def sync(self, *scope: str) -> None:
        with ThreadPoolExecutor() as background:
            waiting = background.submit(self.cli, "sync", *scope, "--wait")
            eventually(lambda: self.reconcile() or waiting.done(), "sync to end")
            waiting.result()

    def changes_of(self, record_id: str) -> list[dict[str, Any]]:
        return [change for change in self.rows("changes") if change["id"] == record_id]

    def first_change(self, record_id: str) -> dict[str, Any]:
        """A new record's first change, which waits for the reconciler to read it."""
        return eventually(lambda: self.reconcile() or self.changes_of(record_id), "a change")[0]

    def deliveries_with(self, text: str) -> list[dict[str, Any]]:
        return [delivery for delivery in self.rows("deliveries") if text in delivery["body"]]

    def post(self, body: bytes, secret: str, path: str = "") -> tuple[int, str]:
        """Sends a webhook. The signature is made here, not by the code under test."""
        digest = base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()
        headers = {
            "Content-Type": "application/json",
            "X-ListingsAPI-Signature": f"sha256={digest}",
        }
        return request("POST", self.url + path, body, headers)


def request(method: str, url: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, str]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    prepared = urllib.request.Request(url, body, headers, method=method)
    try:
        with direct.open(prepared, timeout=PATIENCE_SECONDS) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def run(
    command: list[str], env: dict[str, str], stdin: str = "", succeeds: bool = True
) -> Completed:
    done = subprocess.run(
        command,
        env=env,
        cwd=ROOT,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, f"{command}\n{done.stdout}\n{done.stderr}"
    return done
