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


def stack_with_outputs(mirror: Deployment, name: str, outputs: list[str]) -> Deployment:
    template = {
        "Resources": {"Queue": {"Type": "AWS::SQS::Queue"}},
        "Outputs": {output: {"Value": mirror.outputs[output]} for output in outputs},
    }
    stacks = mirror.aws["cloudformation"]
    stacks.create_stack(StackName=name, TemplateBody=json.dumps(template))
    eventually(
        lambda: stacks.describe_stacks(StackName=name)["Stacks"][0].get("Outputs"), "the stack"
    )
    return Deployment(mirror.aws, name, mirror.code, mirror.directory)


def test_code_alone_is_refused_for_a_stack_that_lacks_a_function(mirror: Deployment) -> None:
    names = [f"{name.capitalize()}Function" for name in FUNCTIONS if name not in ("relay", "web")]
    older = stack_with_outputs(mirror, "older", names)
    before = [function["RevisionId"] for function in configurations(mirror)]
    refused = older.make("deploy-code", succeeds=False)
    assert "upgrade it with make deploy" in refused.stderr
    assert [function["RevisionId"] for function in configurations(mirror)] == before


def test_code_is_deployed_to_a_stack_whose_web_is_off(mirror: Deployment) -> None:
    names = [f"{name.capitalize()}Function" for name in FUNCTIONS if name != "web"]
    deployed = stack_with_outputs(mirror, "webless", names).make("deploy-code")
    assert "no web function to update" in deployed.stdout
    assert "has no output" not in deployed.stderr
