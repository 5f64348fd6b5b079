"""What needs attention: its causes, its stores, and emptying it."""

import json
import re

import pytest
from playwright.sync_api import expect
from rig import ROOT, Mirror, eventually, request, served
from test_looks import SCREENS, check_looks
from test_pages import webhook

STORES = range(7001, 7008)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """Seven stores, of which the first four share a name, with one of most kinds of trouble."""
    flags = ["--locations", str(len(STORES)), "--reviews", "0"]
    with served(tmp_path_factory.mktemp("chain"), *flags) as mirror:

        def perform(action, **fields):
            return (mirror.tell_vendor("perform", action=action, **fields) or {}).get("id")

        for store in STORES[:4]:
            perform("edit_location", location=store, edit={"name": "Corner Cafe"})
        link = mirror.rows("get", "connection", "7001:google")[0]["state"]
        perform("invalidate_credentials", account=link["connected_account_id"])
        perform("submit_listing", location=7002, site=3, status="FAILED")
        brand = perform("create_brand", name="Corner")
        channels = [
            perform("connect_channel", brand=brand, network=network)
            for network in ["FACEBOOK", "LINKEDIN"]
        ]
        post = perform("create_social_post", brand=brand, content="New rye", status="SCHEDULED")
        perform("publish_social_post", post=post, failures=1)
        perform("lose_channel", channel=channels[1])
        mirror.await_record("review", mirror.add_review("Cold soup", rating=1))
        mirror.run("sync", "--wait")
        mirror.admin_key = mirror.key("ada@example.com", "--admin")
        yield mirror


def items(page):
    return page.locator(".item")


@pytest.mark.parametrize("screen", SCREENS)
def test_each_item_gives_its_whole_cause_and_all_its_stores(new_page, chain, screen):
    page = new_page(chain.url, chain.admin_key, **SCREENS[screen])
    page.goto("/attention")
    reported = chain.rows("report", "attention")
    expect(items(page)).to_have_count(len(reported))
    expect(page.get_by_text("Your LinkedIn channel")).to_be_visible()
    labels = set()
    for item, row in zip(items(page).all(), reported, strict=True):
        for label, value in row["details"] if row["alert"] != "poor_review" else []:
            expect(item).to_contain_text(f"{label}: {value}")
            labels.add(label)
    assert labels >= {"Account", "Reason", "Failed on", "Channel"}

    login = items(page).first
    login.get_by_text("and 2 more").click()
    names = login.locator(".meta").get_by_role("link").all_inner_texts()
    assert len(set(names)) == len(STORES)
    check_looks(page, f"causes-{screen}")


def test_a_long_cause_is_whole_in_the_list_and_a_click_from_the_tables(new_page, tmp_path):
    cause = "The address does not match. " * 12 + "Call us."
    event = json.loads((ROOT / "events/webhooks/listing.submission.json").read_text())
    event |= {"status": "incomplete", "error_message": cause}
    with Mirror(tmp_path).serve() as keyless:
        keyless.send(json.dumps(event))
        eventually(lambda: keyless.rows("changes"), "the change")
        page = new_page(keyless.url, keyless.key("reader"))
        expect(items(page)).to_contain_text(cause)
        page.goto("/listings")
        page.get_by_role("link", name="Failed").click()
        expect(page.get_by_role("region", name="As it is now")).to_contain_text(cause)
        page.close()


def test_stores_that_share_a_name_are_told_apart_among_those_that_a_key_sees(new_page, chain):
    page = new_page(chain.url, chain.admin_key)
    for path, selector in [
        ("/reviews", "option"),
        ("/settings", "option"),
        ("/listings", "tbody th"),
        ("/stores", "tbody th a"),
    ]:
        page.goto(path)
        names = page.locator(selector).filter(has_text="Corner Cafe").all_inner_texts()
        assert len(set(names)) == 4, path
    city = chain.rows("get", "location", "7001")[0]["state"]["city"]
    [review] = [row for row in chain.rows("report", "attention") if row["kind"] == "review"]
    assert review["title"] == f"1-star review for Corner Cafe ({city})"

    manager = new_page(chain.url, chain.key("manager", "--location", "7001"))
    expect(
        manager.get_by_role("link", name="1-star review for Corner Cafe", exact=True)
    ).to_be_visible()
    assert "Corner Cafe (" not in manager.content()
    expect(manager.get_by_role("button", name="Dismiss")).to_have_count(0)


def test_the_list_can_be_emptied_for_the_console_the_command_line_and_the_api(new_page, chain):
    def by_api():
        answer = request(f"{chain.url}/v1/attention", authorization=f"Bearer {chain.admin_key}")
        return json.loads(answer.text)["data"]

    def press_first(page, name):
        with page.expect_navigation():
            page.get_by_role("button", name=name).first.click()

    page = new_page(chain.url, chain.admin_key)
    old_tab = page.context.new_page()
    old_tab.goto("/attention")
    total = len(by_api())
    for left in range(total, 0, -1):
        assert sum(map(int, page.locator(".tile b").all_inner_texts())) == left
        assert len(by_api()) == len(chain.rows("report", "attention")) == left
        press_first(page, "Dismiss")
        expect(page.get_by_role("status")).to_contain_text("The item is dismissed")
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()
    press_first(old_tab, "Dismiss")
    expect(old_tab.get_by_role("status")).to_contain_text("dismissed already")

    chain.run("report", "rebuild")
    assert chain.rows("report", "attention") == by_api() == []
    page.goto("/stores")
    expect(page.locator(".badge.bad, .badge.warn")).to_have_count(0)
    page.goto("/attention/dismissed")
    by_ada = re.compile(r"Dismissed by ada@example.com on \w+ \d+, \d{4}")
    expect(items(page)).to_have_text([by_ada] * total)
    check_looks(page, "dismissed")

    for status in ["SYNCED", "FAILED"]:
        chain.tell_vendor("perform", action="submit_listing", location=7002, site=3, status=status)
        chain.run("sync", "listing", "--wait")
    assert [item["id"] for item in eventually(by_api, "the new failure")] == ["7002:3"]
    page.reload()
    for _ in range(total - 1):
        press_first(page, "Put back")
    assert len(by_api()) == total


def test_the_inbox_labels_a_recommendation_and_leaves_out_an_archived_store(new_page, chain):
    chain.send(webhook("interaction.review", 1, type="Review", category="Recommendation"))
    chain.await_record("review", chain.add_review("Before it closed", location=7007))
    page = new_page(chain.url, chain.admin_key)
    eventually(lambda: ">Recommendation<" in page.goto("/reviews").text(), "the label")
    expect(page.get_by_text("Before it closed")).to_be_visible()
    for action in ["archive_location", "complete_archival"]:
        chain.tell_vendor("perform", action=action, location=7007)
    chain.run("sync", "location", "--wait")
    assert "Before it closed" not in page.reload().text()
    assert "Before it closed" in page.goto("/reviews?store=7007").text()
