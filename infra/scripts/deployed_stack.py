"""Print a CloudFormation stack's template and parameters as JSON, or null if nothing is deployed."""

import json
import os
import sys
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

# A stack in one of these states has never been created.
EMPTY = {"REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_COMPLETE"}


def deployed(name: str) -> dict[str, Any] | None:
    client = boto3.client("cloudformation", region_name=os.environ.get("AWS_REGION"))
    try:
        stack = client.describe_stacks(StackName=name)["Stacks"][0]
    except ClientError as error:
        if error.response["Error"]["Code"] == "ValidationError":
            return None
        raise
    if stack["StackStatus"] in EMPTY:
        return None
    template = client.get_template(StackName=name)["TemplateBody"]
    parameters = stack.get("Parameters", [])
    return {
        # boto3 parses JSON, which a mirror's template always is.
        "template": template if isinstance(template, dict) else {},
        "parameters": {one["ParameterKey"]: one["ParameterValue"] for one in parameters},
    }


def main(name: str) -> int:
    try:
        print(json.dumps(deployed(name)))
    except (BotoCoreError, ClientError) as error:
        needs = "cloudformation:DescribeStacks and cloudformation:GetTemplate"
        print(f"Could not read the stack's settings, which needs {needs}. {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
