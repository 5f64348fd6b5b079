"""`make deploy` drops no setting of a stack unless it is told to."""

from pathlib import Path

from deployment import Deployment, run
from emulator import Aws


def test_a_deploy_without_a_setting_stops_until_that_is_meant(
    aws: Aws, code: Path, directory: Path
) -> None:
    stack = Deployment(aws, "labelled", code, directory, account="bakery", pace="thrifty").deploy()
    before = stack.outputs

    no_file = ["make", "deploy", "STACK=labelled", "BUILD_FLAGS=--must-not-run"]
    refused = run(no_file, aws.env, succeeds=False)
    assert 'account: "bakery" would become "default"' in refused.stderr
    assert "not in infra/stacks/labelled.json" in refused.stderr
    assert "must-not-run" not in refused.stdout + refused.stderr

    del stack.settings["account"], stack.settings["pace"]
    refused = stack.make("deploy", "--require-approval=never", succeeds=False, RESET="pace")
    assert '{"account":"bakery"}' in refused.stderr
    assert "RESET=account\n" in refused.stderr
    assert stack.read_outputs().outputs == before

    stack.settings["account"] = "bakery"
    stack.make("deploy", "--require-approval=never", RESET="pace")
    assert stack.read_outputs().outputs == before | {"Pace": "fast"}
    aws["cloudformation"].delete_stack(StackName=stack.name)
