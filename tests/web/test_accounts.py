"""An agency's console: the operator sees every account, and a client only its own."""

import json
import re
from collections.abc import Callable

import pytest
from playwright.sync_api import Page, expect
from rig import ENVIRONMENT, Mirror, request, running
from test_access import Visitor
from test_actions import press
from test_looks import SCREENS, check_looks

LABELS = ["default", "cafe", "deli"]


@pytest.fixture(scope="module")
def agency(tmp_path_factory):
    """Three accounts with the same store ids. Each has a review that names it."""
    directory = tmp_path_factory.mktemp("agency")
    simulator = ["vendor-simulator", "--quiet", "--accounts=3", "--locations=2", "--plan=100000"]
    with running(simulator, directory / "vendor.log", ENVIRONMENT) as announced:
        mirror = Mirror(directory, announced(""))
        mirror.env["MIRROR_FAMILIES"] = "reviews"
        for number, label in enumerate(LABELS, 1):
            route = "perform" if number == 1 else f"{number}/perform"
            mirror.add_review(f"Written of {label}", rating=1, route=route)
            if number > 1:
                own = Mirror(directory, mirror.vendor)
                own.env["LISTINGSAPI_KEY"] += f"-{number}"
                own.env["LISTINGSAPI_WEBHOOK_SECRET"] += f"-{number}"
                own.run("account", "add", label)
        for label in LABELS:
            mirror.run("sync", "--wait", "--account", label)
        with mirror.serve():
            yield mirror


@pytest.fixture(scope="module")
def operator(agency):
    return agency.key("boss", "--operator", "--admin")


def whose(text):
    return set(re.findall(r"Written of (\w+)", text))


@pytest.mark.parametrize("screen", SCREENS)
def test_the_operator_sees_all_accounts_and_switches(new_page, agency, operator, screen):
    page = new_page(agency.url, operator, **SCREENS[screen])
    page.get_by_role("link", name="All accounts").click()
    expect(page.get_by_role("rowheader")).to_have_text(LABELS)
    check_looks(page, f"accounts-{screen}")

    page.get_by_role("main").get_by_role("link", name="cafe").click()
    page.get_by_role("link", name="Reviews", exact=True).click()
    expect(page.get_by_text("Written of cafe")).to_be_visible()
    page.get_by_text("Switch account").click()
    check_looks(page, f"switching-{screen}")
    page.get_by_role("link", name="deli").click()
    expect(page).to_have_title(re.compile("Overview · deli"))
    page.goto("/reviews")
    assert whose(page.content()) == {"default"}


def switch(page: Page, label: str) -> None:
    page.get_by_text("Switch account").click()
    page.get_by_role("banner").get_by_role("link", name=label).click()
    expect(page).to_have_url(f"/a/{label}/")


def test_after_going_back_a_key_is_made_for_the_account_that_the_page_names(
    new_page: Callable[..., Page], agency: Mirror, operator: str
) -> None:
    page = new_page(agency.url, operator)
    switch(page, "cafe")
    page.get_by_role("link", name="Settings").click()
    switch(page, "deli")
    page.get_by_role("link", name="Settings").click()
    page.go_back()
    page.go_back()
    expect(page.locator(".account p")).to_have_text("Account cafe")
    page.get_by_label("Name").fill("after-back")
    press(page, "Create the key")
    assert page.get_by_label("Secret").input_value().startswith("lmk_cafe_")
    expect(page).to_have_url("/a/cafe/settings")


def test_a_second_tab_does_not_change_what_the_first_edits_shows_or_downloads(
    new_page: Callable[..., Page], agency: Mirror, operator: str
) -> None:
    for label in ["cafe", "deli"]:
        chat = ["--type", "slack", "--url", "http://127.0.0.1:9", "--location", "7002"]
        agency.run("destination", "add", "team", *chat, "--account", label)
    first = new_page(agency.url, operator)
    first.goto("/a/cafe/destinations/team")
    second = first.context.new_page()
    second.goto("/")
    switch(second, "deli")

    agency.run("destination", "pause", "team", "--account", "cafe")
    first.bring_to_front()
    expect(first.locator("#state")).to_contain_text("Paused")
    first.get_by_role("link", name="Edit").click()
    first.get_by_label("Send alerts").select_option("Daily")
    second.reload()
    press(first, "Save")
    expect(first).to_have_url("/a/cafe/destinations/team")
    for label, has_digest in [("cafe", True), ("deli", False)]:
        [team] = agency.rows("destination", "list", "--account", label)
        assert bool(team.get("digest")) == has_digest, label

    first.get_by_role("link", name="Reviews", exact=True).click()
    with first.expect_download() as download:
        first.get_by_role("button", name="Download CSV").click()
    assert whose(download.value.path().read_text()) == {"cafe"}


def test_a_link_to_an_account_survives_signing_in(
    new_page: Callable[..., Page], agency: Mirror, operator: str
) -> None:
    page = new_page(agency.url)
    page.goto("/a/deli/reviews?stars=1")
    page.get_by_label("Your key").fill(operator)
    press(page, "Sign in")
    expect(page.get_by_text("Written of deli")).to_be_visible()


@pytest.mark.parametrize("label", LABELS)
def test_a_clients_key_opens_its_own_account_and_nothing_else(agency, operator, label):
    key = agency.key("owner", "--admin", "--account", label)
    client, bearer = Visitor(agency.url, key), {"authorization": f"Bearer {key}"}
    assert whose(client.get("/reviews").text) == {label}
    assert whose(request(f"{agency.url}/v1/records/review", **bearer).text) == {label}
    assert json.loads(request(f"{agency.url}/v1/status", **bearer).text)["account"] == label
    assert client.get("/accounts").status == 404
    assert "boss" not in client.get("/settings").text
    assert client.post("/keys/boss/revoke", client.token).status == 404

    name, sealed = re.fullmatch(r"([^=]+)=(?:.+\.)?(.+)", client.cookie).groups()
    for other in set(LABELS) - {label}:
        assert f">{other}<" not in client.get("/").text
        assert client.get(f"/a/{other}/reviews").status == 404
        assert client.post(f"/a/{other}/sync", client.token).status == 404
        visit = request(f"{agency.url}/a/{other}/reviews", cookie=f"{name}={other}.{sealed}")
        assert visit.status == 303
        relabelled = {"authorization": f"Bearer lmk_{other}_{key[-64:]}"}
        assert request(f"{agency.url}/v1/status", **relabelled).status == 401
