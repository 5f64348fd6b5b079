"""Stacks made with CloudFormation alone: from the files of `make dist`, and from version 1."""

import json
import subprocess
import tarfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from boto3.dynamodb.types import TypeSerializer
from deployment import Deployment, request, run
from emulator import Aws
from receiver import listening_receiver
from support import BINARIES, FUNCTIONS, ROOT, eventually

BUCKET = "releases"
SECRET = "a-signing-secret"
REVIEW = "00000000-0000-4000-8000-000000000001"


def review(content: str) -> bytes:
    interaction = {"id": REVIEW, "type": "Review", "rating": 4, "content": content}
    event = {"event": "interaction.review", "location_id": "7001"}
    return json.dumps(event | {"data": {"interaction": interaction}}).encode()


def deliver(stack: Deployment, content: str) -> None:
    assert stack.post(review(content), SECRET)[0] == 200
    eventually(lambda: stack.deliveries_with(content), "the delivery")


@pytest.fixture(scope="module")
def dist(aws: Aws, code: Path, directory: Path) -> Path:
    """The files, checked and uploaded as the manual says."""
    out, command = directory / "dist", directory / "listings-mirror"
    subprocess.run(["strip", "-o", command, BINARIES / "listings-mirror"], check=True)
    variables = [f"CODE_DIR={code}", f"CLI={command}", f"DIST_DIR={out}"]
    run(["make", "dist", *variables], aws.env)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=out, check=True)
    aws["s3"].create_bucket(Bucket=BUCKET)
    for file in [*out.glob("*.zip"), out / "template.json"]:
        aws["s3"].put_object(Bucket=BUCKET, Key=file.name, Body=file.read_bytes())
    return out


@pytest.fixture
def stack(
    aws: Aws, code: Path, directory: Path, request: pytest.FixtureRequest
) -> Iterator[Deployment]:
    yield Deployment(aws, request.param, code, directory)
    aws["cloudformation"].delete_stack(StackName=request.param)


def test_dist_has_a_command_that_runs_and_a_bundle_for_each_function(
    dist: Path, tmp_path: Path
) -> None:
    assert sorted(file.name.split("-")[0] for file in dist.glob("*.zip")) == sorted(FUNCTIONS)
    assert len((dist / "SHA256SUMS").read_text().splitlines()) == len(list(dist.iterdir())) - 1
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path, filter="data")
    assert "listings-mirror" in run([str(tmp_path / "listings-mirror"), "--version"], {}).stdout


@pytest.mark.parametrize("stack", ["portable"], indirect=True)
def test_dist_deploys_upgrades_and_is_restored(stack: Deployment, dist: Path) -> None:
    template = json.loads((dist / "template.json").read_text())
    parameters = {"CodeBucket": BUCKET, "Emulator": "true", "Account": "bakery"}
    stack.apply(template, parameters)
    assert "WebUrl" not in stack.outputs
    stack.cli("secret", "set", stdin=SECRET)
    deliver(stack, "Before the backup.")
    tables, records = stack.aws["dynamodb"], stack.outputs["RecordsTable"]
    tables.restore_table_to_point_in_time(
        SourceTableName=records, TargetTableName="restored", UseLatestRestorableTime=True
    )

    with listening_receiver() as subscriber:
        stack.cli("destination", "add", "app", "--url", subscriber.url)
        stack.cli("key", "create", "website")
        deliver(stack, "After the backup.")
        held = eventually(lambda: subscriber.holding("After the backup."), "the change")[0]

        # A later release's bundle has another name.
        url, code = stack.url, template["Resources"]["Ingest"]["Properties"]["Code"]
        source = {"Bucket": BUCKET, "Key": code["S3Key"]}
        code["S3Key"] = "ingest-later.zip"
        stack.aws["s3"].copy_object(Bucket=BUCKET, Key=code["S3Key"], CopySource=source)
        parameters |= {"WebEnabled": "true", "WebConcurrency": "0", "RecordsTableName": "restored"}
        stack.apply(template, parameters)
        assert stack.url == url
        assert records in tables.list_tables()["TableNames"]
        assert request("GET", stack.served_at("WebUrl") + "healthz", None, {})[0] == 200

        assert "Published 1 record again" in stack.cli("restore").stdout
        version = json.loads(held.body)["data"]["version"]

        def later_changes() -> list[dict[str, Any]]:
            changes = [json.loads(one.body)["data"] for one in subscriber.requests]
            return [change for change in changes if change["version"] > version]

        assert (
            eventually(later_changes, "the record")[0]["after"]["content"] == "Before the backup."
        )
    assert [key["name"] for key in stack.rows("key", "list")] == ["website"]

    # A restored config table brings back no key that has been revoked since.
    config = stack.outputs["ConfigTable"]
    stack.cli("key", "create", "intern")
    tables.restore_table_to_point_in_time(
        SourceTableName=config, TargetTableName="restored-config", UseLatestRestorableTime=True
    )
    stack.cli("key", "revoke", "intern")
    stack.apply(template, parameters | {"ConfigTableName": "restored-config"})
    assert "intern" in stack.cli("restore", "--keys-from", config).stdout
    assert [key["name"] for key in stack.rows("key", "list")] == ["website"]


@pytest.mark.parametrize("stack", ["released"], indirect=True)
def test_a_stack_of_version_1_keeps_its_url_and_data(stack: Deployment, dist: Path) -> None:
    template = json.loads((ROOT / "tests/frozen/format-1/service/template.json").read_text())
    bundles = {file.name.split("-")[0]: file.name for file in dist.glob("*.zip")}
    parameters = {}
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::Lambda::Function":
            code = resource["Properties"]["Code"]
            parameters[code["S3Bucket"]["Ref"]] = BUCKET
            parameters[code["S3Key"]["Ref"]] = bundles[name.lower()]
    stack.apply(template, parameters)
    outputs, tables = stack.outputs, stack.aws["dynamodb"]
    stack.aws["secretsmanager"].put_secret_value(
        SecretId=outputs["WebhookSecretArn"], SecretString=SECRET
    )
    lines = (ROOT / "tests/frozen/format-1/tables/records.jsonl").read_text().splitlines()
    items = [json.loads(line, parse_float=Decimal) for line in lines]
    for item in items:
        typed = TypeSerializer().serialize(item)["M"]
        tables.put_item(TableName=outputs["RecordsTable"], Item=typed)

    stack.settings["apiLagSeconds"] = 0
    stack.deploy()
    # That queue is gone, as the changelog says.
    del outputs["PublisherFailureQueueUrl"]
    assert {name: stack.outputs[name] for name in outputs} == outputs
    own = [item for item in items if item["account"] == "default" and item["version"]]
    stored = {(item["kind"], item["id"]) for item in own}
    exported = stack.rows("export")
    assert {(row["kind"], row["id"]) for row in exported} == stored != set()
    with listening_receiver() as subscriber:
        stack.cli("destination", "add", "app", "--url", subscriber.url)
        deliver(stack, "After the upgrade.")
        eventually(lambda: subscriber.holding("After the upgrade."), "the change")
