"""Both ways of upgrading leave a working stack at the same URL."""

import json
from typing import Any

from deployment import Deployment
from emulator import Inbox
from support import FUNCTIONS, eventually
from vendor import Vendor

OWNED_BY_THE_STACK = ["Role", "Environment", "MemorySize", "Timeout", "Runtime", "Architectures"]


def configurations(mirror: Deployment) -> list[dict[str, Any]]:
    read = mirror.aws["lambda"].get_function_configuration
    return [read(FunctionName=f"{mirror.name}-{name}") for name in FUNCTIONS]


def test_cargo_lambda_deploy_changes_only_the_code(
    mirror: Deployment, vendor: Vendor, bus: Inbox
) -> None:
    before = configurations(mirror)
    for name in FUNCTIONS:
        with (mirror.code / name / "bootstrap").open("ab") as binary:
            binary.write(b"another build")
    mirror.make("deploy-code")

    for old, new in zip(before, configurations(mirror), strict=True):
        assert new["CodeSha256"] != old["CodeSha256"]
        assert [new[key] for key in OWNED_BY_THE_STACK] == [old[key] for key in OWNED_BY_THE_STACK]
    review = vendor.add_review(5, "After new code.")
    assert mirror.first_change(review)["origin"] == "webhook"
    eventually(lambda: bus.holding(review, "review.created"), "the change")


def test_a_new_setting_takes_effect_and_replaces_nothing(
    mirror: Deployment, vendor: Vendor, topic: Inbox
) -> None:
    before = mirror.outputs
    mirror.settings["alertMaxRating"] = 3
    (mirror.code / "ingest" / "bootstrap.zip").write_text("left by cargo lambda deploy")
    assert mirror.deploy().outputs == before | {"AlertMaxRating": "3"}
    assert list((mirror.directory / "cdk.out").glob("asset.*/bootstrap"))
    assert not list((mirror.directory / "cdk.out").glob("asset.*/bootstrap.zip"))

    review = vendor.add_review(3, "Middling.")
    assert mirror.first_change(review)["origin"] == "webhook"
    eventually(lambda: topic.holding(review), "an alert at the new threshold")


def test_code_can_be_deployed_to_a_stack_from_before_the_relay(mirror: Deployment) -> None:
    names = [f"{name.capitalize()}Function" for name in FUNCTIONS if name not in ("relay", "web")]
    template = {
        "Resources": {"Queue": {"Type": "AWS::SQS::Queue"}},
        "Outputs": {name: {"Value": mirror.outputs[name]} for name in names},
    }
    stacks = mirror.aws["cloudformation"]
    stacks.create_stack(StackName="older", TemplateBody=json.dumps(template))
    eventually(
        lambda: stacks.describe_stacks(StackName="older")["Stacks"][0].get("Outputs"), "the stack"
    )
    older = Deployment(mirror.aws, "older", mirror.code, mirror.directory)
    deployed = older.make("deploy-code")
    assert "This stack has no relay yet" in deployed.stdout
    assert "no web function to update" in deployed.stdout
    assert "has no output" not in deployed.stderr
