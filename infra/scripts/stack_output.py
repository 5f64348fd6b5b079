"""Print one output of a CloudFormation stack.

The exit status is 3 if there is no such stack, and 4 if the stack has no such output.
"""

import os
import sys

import boto3
from botocore.exceptions import BotoCoreError, ClientError

NO_SUCH_STACK = 3
NO_SUCH_OUTPUT = 4


def main(stack: str, key: str) -> int:
    try:
        # boto3 alone among the tools here does not read AWS_REGION.
        client = boto3.client("cloudformation", region_name=os.environ.get("AWS_REGION"))
        outputs = client.describe_stacks(StackName=stack)["Stacks"][0].get("Outputs", [])
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] == "ValidationError":
            print(f"There is no stack named {stack} in this account and region.", file=sys.stderr)
            return NO_SUCH_STACK
        print(f"Could not reach AWS; check AWS_PROFILE and AWS_REGION. {error}", file=sys.stderr)
        return 1
    for output in outputs:
        if output["OutputKey"] == key:
            print(output["OutputValue"])
            return 0
    if key != "WebFunction":
        print(
            f"The stack {stack} has no output {key}: upgrade it with make deploy.", file=sys.stderr
        )
    return NO_SUCH_OUTPUT


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
