"""The HTTP API and the console behind its own Function URL, under its own role."""

import json
from typing import Any

import pytest
from console import Console
from deployment import Deployment, request
from emulator import LAMBDA_QUOTA
from support import ROOT, eventually
from vendor import Vendor


@pytest.fixture(scope="module")
def key(mirror: Deployment) -> str:
    created = json.loads(mirror.cli("key", "create", "website", "--format", "json").stdout)
    assert created["name"] == "website"
    return created["key"]


def get(mirror: Deployment, path: str, key: str | None = None) -> tuple[int, str]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return request("GET", mirror.served_at("WebUrl") + path, None, headers)


def read(mirror: Deployment, path: str, key: str) -> Any:
    status, body = get(mirror, path, key)
    assert status == 200, body
    return json.loads(body)


def is_told_it_is_capped(mirror: Deployment) -> bool:
    function = mirror.aws["lambda"].get_function_configuration(FunctionName="prod-web")
    return "MIRROR_WEB_CAPPED" in function["Environment"]["Variables"]


def reserve(mirror: Deployment, function: str, concurrency: int) -> None:
    mirror.aws["lambda"].put_function_concurrency(
        FunctionName=function, ReservedConcurrentExecutions=concurrency
    )


def test_records_need_a_key_and_the_health_check_does_not(mirror: Deployment, key: str) -> None:
    assert get(mirror, "healthz")[0] == 200
    assert get(mirror, "v1/records/review")[0] == 401

    page = read(mirror, "v1/records/location", key)
    assert page.keys() == {"data", "next", "changes_after"}
    locations = {record["id"] for record in mirror.rows("list", "location")}
    assert {record["id"] for record in page["data"]} == locations != set()
    assert {record["kind"] for record in read(mirror, "v1/records/review", key)["data"]} == {
        "review"
    }


@pytest.fixture(scope="module")
def has_summaries(mirror: Deployment, key: str) -> None:
    def summarized() -> bool:
        # A run does nothing if the schedule's own is under way.
        mirror.invoke("RelayFunction")
        return get(mirror, "v1/ratings", key)[0] != 503

    eventually(summarized, "the relay's summaries")


@pytest.mark.usefixtures("has_summaries")
def test_the_reports_answer_once_the_relay_has_run(mirror: Deployment, key: str) -> None:
    assert read(mirror, "v1/ratings", key)["data"] != []
    assert isinstance(read(mirror, "v1/attention", key)["data"], list)
    assert read(mirror, "v1/status", key)["account"] == "bakery"


@pytest.mark.usefixtures("has_summaries")
def test_the_console_acts_under_the_functions_role_and_the_relay_sends_its_test(
    mirror: Deployment, vendor: Vendor
) -> None:
    mirror.first_change(vendor.add_review(5, "For the console to replay."))
    console = Console(mirror, mirror.rows("key", "create", "admin", "--admin")[0]["key"])
    ask, token = console.ask, console.token()
    pages = [ask(path) for path in ["reviews", "stores", "listings", "activity", "settings"]]
    assert [status for status, _ in pages] == [200] * 5

    review = mirror.rows("list", "review")[-1]["id"]
    webhook = mirror.rows("deliveries", "--outcome", "applied")[0]["id"]
    mirror.cli("destination", "add", "closed", "--url", "http://127.0.0.1:9", "--kind", "brand")
    assert ask("keys", f"{token}&name=brief")[0] == 200
    for action in [
        f"reviews/{review}/erase",
        f"webhooks/{webhook}/replay",
        f"records/review/{review}/read",
        "keys/brief/revoke",
        "destinations/closed/pause",
        "destinations/closed/test",
    ]:
        assert ask(action, token)[0] == 303, action
    assert "author_name" not in mirror.rows("get", "review", review)[0]["state"]

    def tested() -> bool:
        mirror.invoke("RelayFunction")
        return "could not connect" in ask("destinations/closed")[1]

    eventually(tested, "the relay's test")
    assert ask("a/bakery/destinations/closed/remove", token)[0] == 303

    copy = list(console.cookies)
    assert ask("a/bakery/sign-out", token)[0] == 303
    console.cookies = copy
    eventually(lambda: ask("settings")[0] == 303, "the copy of the cookie to end")


def test_deploy_caps_web_and_doctor_notices_when_the_cap_is_gone(mirror: Deployment) -> None:
    assert mirror.outputs["WebConcurrency"] == "20"
    assert is_told_it_is_capped(mirror)

    mirror.aws["lambda"].delete_function_concurrency(FunctionName="prod-web")
    doctor = mirror.cli("doctor").stdout
    assert "warn  web concurrency: not capped" in doctor
    assert "--function-name prod-web --reserved-concurrent-executions 20" in doctor
    reserve(mirror, "prod-web", 20)
    assert "ok    web concurrency: capped at 20" in mirror.cli("doctor").stdout


def test_an_account_that_can_reserve_nothing_must_ask_for_no_cap(
    mirror: Deployment, key: str
) -> None:
    url = mirror.outputs["WebUrl"]
    # This leaves the 10 that a new account has.
    mirror.aws["lambda"].delete_function_concurrency(FunctionName="prod-web")
    reserve(mirror, "prod-ingest", LAMBDA_QUOTA - 10)
    try:
        refused = mirror.make("deploy", "--require-approval=never", succeeds=False)
        assert '"webConcurrency": false' in refused.stderr
        assert is_told_it_is_capped(mirror)
        mirror.settings["webConcurrency"] = False
        mirror.deploy()
        doctor = mirror.cli("doctor").stdout
    finally:
        mirror.aws["lambda"].delete_function_concurrency(FunctionName="prod-ingest")

    assert "WebConcurrency" not in mirror.outputs
    assert not is_told_it_is_capped(mirror)
    assert "warn  web concurrency: not capped" in doctor
    assert "which costs nothing, then run `make deploy STACK=prod`" in doctor
    assert mirror.outputs["WebUrl"] == url
    assert read(mirror, "v1/records/location", key)["data"] != []


@pytest.mark.usefixtures("has_summaries")
def test_a_download_keeps_its_byte_order_mark_and_a_raw_bracket_is_refused(
    mirror: Deployment, key: str
) -> None:
    console = Console(mirror, key)
    console.ask("")
    status, text = console.ask("a/bakery/reviews.csv")
    assert (status, text[0]) == (200, "\ufeff")

    event = json.loads((ROOT / "events/lambda/web-openapi.json").read_text())
    event["rawQueryString"] = "where=rating<2"
    answer = mirror.aws["lambda"].invoke(
        FunctionName=mirror.outputs["WebFunction"], Payload=json.dumps(event)
    )
    assert json.load(answer["Payload"])["statusCode"] == 400
