"""Check that there are working AWS credentials and a region, and say whose they are.

Given a command, run that instead, with the same credentials in its environment. That serves a
program which cannot read every kind of profile, such as one made by `aws login`.
"""

import os
import sys

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

IMPATIENT = Config(connect_timeout=10, read_timeout=10, retries={"total_max_attempts": 2})


def main(*command: str) -> None:
    try:
        # boto3 alone among the tools here does not read AWS_REGION.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        region = session.region_name
        if not region:
            sys.exit("No AWS region is set: set AWS_REGION, or AWS_PROFILE to a profile with one.")
        identity = session.client("sts", config=IMPATIENT).get_caller_identity()
        credentials = session.get_credentials().get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        sys.exit(
            f"Could not sign in to AWS. {error}\n"
            "Check AWS_PROFILE, AWS_REGION and HTTPS_PROXY, or run `aws login` or `aws sso login`."
        )
    if not command:
        print(f"Signed in as {identity['Arn']}, in {region}.")
        return
    environment = {name: value for name, value in os.environ.items() if name != "AWS_PROFILE"} | {
        "AWS_REGION": region,
        "AWS_ACCESS_KEY_ID": credentials.access_key,
        "AWS_SECRET_ACCESS_KEY": credentials.secret_key,
    }
    if credentials.token:
        environment["AWS_SESSION_TOKEN"] = credentials.token
    os.execvpe(command[0], command, environment)


if __name__ == "__main__":
    main(*sys.argv[1:])
