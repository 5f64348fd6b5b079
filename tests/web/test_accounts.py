"""An agency's console: the operator sees every account, and a client only its own."""

import json
import re

import pytest
from playwright.sync_api import expect
from rig import ENVIRONMENT, Mirror, request, running
from test_access import Visitor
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

    page.get_by_role("button", name="cafe").click()
    page.get_by_role("link", name="Reviews", exact=True).click()
    expect(page.get_by_text("Written of cafe")).to_be_visible()
    page.get_by_label("Account", exact=True).select_option("deli")
    page.get_by_role("button", name="Open", exact=True).click()
    expect(page).to_have_title(re.compile("Overview · deli"))
    page.goto("/reviews")
    assert whose(page.content()) == {"deli"}


def test_a_form_of_one_account_does_not_act_on_another(agency, operator):
    boss = Visitor(agency.url, operator)
    boss.cookie = boss.cookie.replace("=", "=cafe.", 1)
    assert whose(boss.get("/reviews").text) == {"cafe"}
    assert boss.post("/sync", boss.token).status == 403
    assert boss.post("/sync", f"{boss.token}.cafe").status == 303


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
        form = f"form_token={client.token}&account={other}"
        switch = request(f"{agency.url}/switch-account", "POST", form, cookie=client.cookie)
        assert switch.status == 404
        visit = request(f"{agency.url}/reviews", cookie=f"{name}={other}.{sealed}")
        assert visit.status == 303
        relabelled = {"authorization": f"Bearer lmk_{other}_{key[-64:]}"}
        assert request(f"{agency.url}/v1/status", **relabelled).status == 401
