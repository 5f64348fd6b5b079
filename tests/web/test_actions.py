"""Each action of an admin, in a browser, and what it does to the mirror."""

import json

import pytest
from playwright.sync_api import expect
from rig import eventually, receiver
from standardwebhooks import Webhook


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def confirm(scope, page, name):
    scope.get_by_text(f"{name}…").click()
    with page.expect_navigation():
        scope.get_by_role("button", name=name, exact=True).click()


def test_sync_now_recovers_a_lost_review(admin, mirror):
    review = mirror.add_review("Lost on the way", route="perform-unannounced")
    press(admin, "Sync now")
    expect(admin.get_by_role("status")).to_contain_text("being read again")
    assert mirror.await_record("review", review)[0]["origin"] == "recovered"


def test_reading_a_record_again_shows_the_change_on_its_timeline(admin, mirror):
    mirror.run("sync", "--wait")
    edit = {"location": 7002, "edit": {"phone": "2025550199"}}
    mirror.tell_vendor("perform-unannounced", action="edit_location", **edit)
    admin.goto("/records/location/7002")
    press(admin, "Read it again")
    expect(admin.locator("ins")).to_contain_text(["2025550199"])
    assert "2025550199" in admin.get_by_role("region", name="As it is now").inner_text()


def test_erasing_asks_first_and_leaves_nothing_in_the_tables(admin, mirror):
    review = mirror.add_review("Forget Quillon Marsh", rating=1)
    mirror.await_record("review", review)
    admin.goto("/reviews?q=quillon")
    admin.get_by_role("link", name="Erase…").click()
    admin.get_by_role("link", name="Keep it").click()
    expect(admin.get_by_role("main")).to_contain_text("Quillon")

    admin.get_by_role("link", name="Erase…").click()
    press(admin, "Erase for good")
    expect(admin.get_by_role("status")).to_contain_text("erased")
    assert "Quillon" not in admin.content()
    for file in (mirror.directory / "mirror").glob("*.sqlite*"):
        assert b"Quillon" not in file.read_bytes(), file


def test_a_replay_reaches_a_vendor_destination_again(admin, mirror):
    with receiver() as (url, requests):
        mirror.run("destination", "add", "old", "--type", "vendor", "--url", url)
        mirror.add_review("Once more", location=7002)
        eventually(lambda: requests, "the webhook")
        admin.goto("/activity?store=7002")
        admin.get_by_role("link", name="interaction.review").first.click()
        with admin.expect_download() as download:
            admin.get_by_role("link", name="Download the exact bytes").click()
        body = download.value.path().read_bytes()
        press(admin, "Replay")
        eventually(lambda: [it["body"] for it in requests].count(body) == 2, "the replay")
        mirror.run("destination", "remove", "old")


def test_a_destination_from_adding_to_removing(admin, mirror):
    def await_message(secret, count):
        # Erasures pass every filter, and other tests make some.
        def own():
            return [it for it in requests if b"erasure" not in it["body"]]

        request = eventually(lambda: own()[count - 1 :], f"message {count}")[0]
        return Webhook(secret).verify(request["body"], request["headers"]), request

    with receiver() as (url, requests):
        admin.goto("/destinations")
        admin.get_by_role("link", name="Add a destination").click()
        admin.get_by_label("Name").fill("Shop")
        admin.get_by_label("URL").fill(f"{url}/first-path")
        admin.get_by_label("Headers").fill("X-Token: first-token\r\n")
        admin.get_by_text("Send only some").click()
        admin.get_by_label("Review", exact=True).check()
        admin.get_by_label("Conditions").fill("rating<=low")
        press(admin, "Add")
        expect(admin.get_by_role("alert")).to_contain_text("Conditions: rating is a number")
        expect(admin.get_by_label("URL")).to_have_value(f"{url}/first-path")
        expect(admin.get_by_label("Review", exact=True)).to_be_checked()
        admin.get_by_label("Conditions").fill("content~shopfront")
        press(admin, "Add")
        secret = admin.get_by_label("Secret").input_value()
        admin.get_by_role("link", name="Done").click()

        press(admin, "Pause")
        review = mirror.add_review("A tidy shopfront")
        expect(admin.locator("dt:text('Waiting') + dd")).to_have_text("1")
        press(admin, "Send a test")
        message, request = await_message(secret, 1)
        assert (message["type"], request["headers"]["x-token"]) == ("test", "first-token")
        expect(admin.get_by_role("row").filter(has_text="test")).to_contain_text("HTTP 200")
        press(admin, "Resume")
        assert await_message(secret, 2)[0]["data"]["id"] == review

        confirm(admin, admin, "Rotate the secret")
        rotated = admin.get_by_label("Secret").input_value()
        assert rotated != secret
        admin.reload()
        admin.get_by_role("link", name="Edit").click()
        assert not any(
            hidden in admin.content() for hidden in ["first-path", "first-token", rotated]
        )
        admin.get_by_label("URL").fill(f"{url}/second-path")
        press(admin, "Save")

        admin.get_by_label("Since").fill("a while")
        press(admin, "Resend")
        expect(admin.get_by_role("alert")).to_contain_text("write an age")
        expect(admin.get_by_label("Since")).to_have_value("a while")
        admin.get_by_label("Since").fill("1h")
        press(admin, "Resend")
        message, request = await_message(rotated, 3)
        assert (message["data"]["id"], request["path"]) == (review, "/second-path")
        assert request["headers"]["x-token"] == "first-token"

        admin.get_by_role("link", name="Edit").click()
        expect(admin.locator("#url-hint")).to_contain_text(url.removeprefix("http://"))
        with receiver() as (elsewhere, its_requests):
            admin.get_by_label("URL").fill(elsewhere)
            press(admin, "Save")
            expect(admin.get_by_role("status")).to_contain_text("earlier headers were removed")
            press(admin, "Send a test")
            assert "x-token" not in eventually(lambda: its_requests, "the test")[0]["headers"]

        confirm(admin, admin, "Remove")
        assert mirror.rows("destination", "list") == []


def test_editing_keeps_the_url_the_headers_and_the_choices_that_were_not_touched(admin, mirror):
    with receiver() as (url, requests):
        choices = [
            "--alerts",
            "poor_review",
            "--location",
            "7001,7002",
            "--header",
            "X-Token: kept",
        ]
        choices += ["--digest", "08:00", "--time-zone", "Europe/Paris", "--where", "rating<2"]
        mirror.run("destination", "add", "chat", "--type", "slack", "--url", url, *choices)
        before = mirror.rows("destination", "list")
        admin.goto("/destinations/chat/edit")
        press(admin, "Save")
        assert mirror.rows("destination", "list") == before
        press(admin, "Send a test")
        [request] = eventually(lambda: requests, "the test")
        assert request["headers"]["x-token"] == "kept"
        assert "blocks" in json.loads(request["body"])
        mirror.run("destination", "remove", "chat")


def test_a_key_from_settings_signs_in_until_it_is_revoked(admin, new_page, mirror):
    admin.goto("/settings")
    admin.get_by_label("Name").fill("sam@example.com")
    admin.get_by_label("Only some stores").check()
    admin.get_by_label("Expires").fill("90d")
    press(admin, "Create the key")
    expect(admin.get_by_role("alert")).to_contain_text("No store is chosen")
    expect(admin.get_by_label("Name")).to_have_value("sam@example.com")
    admin.get_by_label("Stores, if only some").select_option("7002")
    press(admin, "Create the key")
    sam = new_page(mirror.url, admin.get_by_label("Secret").input_value())
    sam.goto("/stores")
    expect(sam.locator("tbody tr")).to_have_count(1)

    admin.get_by_role("link", name="Done").click()
    confirm(admin.get_by_role("row").filter(has_text="sam@example.com"), admin, "Revoke")
    sam.reload()
    expect(sam.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.parametrize(
    ("kind", "url", "cause"),
    [
        ("changes", "https://127.0.0.1:9/", "private address"),
        ("vendor", "https://0x7f.1:9/", "private address"),
        ("slack", "http://localhost:9/", "private address"),
        ("email", "smtps://user:password@127.0.0.1:9", "private address"),
        ("postgres", "postgres://app@%2Fnowhere/listings", "log in as the mirror"),
        (
            "postgres",
            "postgres://app@127.0.0.1:9/listings?sslrootcert=root.pem",
            "certificate file",
        ),
    ],
)
def test_a_private_destination_is_refused_unless_the_operator_allows_it(
    new_page, mirror, kind, url, cause
):
    with mirror.web() as announced:
        link = announced("Open the console at ")
        page = new_page(link)
        page.goto(link)
        page.goto(f"/new-destination?type={kind}")
        page.get_by_label("Name").fill("inside")
        page.get_by_label("URL").fill(url)
        if kind == "email":
            page.get_by_label("To", exact=True).fill("owner@example.com")
        press(page, "Add")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    assert mirror.rows("destination", "list") == []


def test_erasing_offers_the_other_reviews_under_the_name(admin, mirror):
    for location in [7001, 7002] * 10:
        last = mirror.add_review("Fine.", location=location)
    mirror.await_record("review", last)
    by_name = {}
    for review in mirror.rows("list", "review"):
        by_name.setdefault(review["state"].get("author_name"), []).append(review["id"])
    name, ids = max(by_name.items(), key=lambda item: len(item[1]) if item[0] else 0)
    assert len(ids) >= 3

    def still_named():
        return mirror.rows("list", "review", "--where", f"author_name={name}")

    admin.goto(f"/reviews/{ids[0]}/erase")
    offers = admin.get_by_role("checkbox", name="Erase this one too")
    expect(offers).to_have_count(len(ids) - 1)
    offers.first.check()
    press(admin, "Erase for good")
    expect(admin.get_by_role("status")).to_contain_text("still on the reviews")
    assert len(still_named()) == len(ids) - 2
