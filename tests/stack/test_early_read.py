"""An alert does not wait for the reconciler's schedule."""

from pathlib import Path

from deployment import Deployment
from emulator import Aws
from receiver import listening_receiver
from support import eventually
from vendor import API_KEY, simulated_vendor


def test_the_consumer_starts_the_run_that_reads_a_poor_review(
    aws: Aws, code: Path, directory: Path
) -> None:
    with simulated_vendor(directory / "early.log") as vendor, listening_receiver() as chat:
        # With this lag, only an early read can publish the review before the test gives up.
        settings = {"vendorBaseUrl": vendor.url, "apiLagSeconds": 3600}
        stack = Deployment(aws, "early", code, directory, **settings).deploy()
        aws["events"].disable_rule(Name=stack.outputs["ScheduleRule"])
        secret = vendor.generate_secret(stack.url)
        stack.cli("setup", LISTINGSAPI_KEY=API_KEY, LISTINGSAPI_WEBHOOK_SECRET=secret)
        assert vendor.verifies()
        stack.cli("destination", "add", "chat", "--type", "slack", "--url", chat.url)
        stack.sync()

        review = vendor.add_review(1, "The rye was stale.")
        eventually(lambda: chat.holding("The rye was stale."), "the alert")
        assert [change["origin"] for change in stack.changes_of(review)] == ["webhook"]
        assert stack.rows("get", "review", review)[0]["confirmed"]
