"""An action says what it really did, asks by name, and is safe to send twice."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from rig import eventually, receiver, request, served
from standardwebhooks import Webhook
from test_access import Visitor
from test_actions import confirm, press
from test_looks import SCREENS, check_looks


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with served(tmp_path_factory.mktemp("outcomes"), "--locations", "1") as mirror:
        mirror.admin_key = mirror.key("admin", "--admin")
        yield mirror


@pytest.fixture
def page(new_page, own):
    return new_page(own.url, own.admin_key)


def double_click(page, name):
    """The first click's request reaches the server, and the browser shows the second's answer."""
    button = page.get_by_role("button", name=name, exact=True)
    button.evaluate(
        """async ({ form }) => {
          const body = new URLSearchParams(new FormData(form));
          await fetch(form.action, { method: 'POST', body, redirect: 'manual' });
        }"""
    )
    with page.expect_navigation():
        button.dblclick()


def key_names(mirror):
    return [key["name"] for key in mirror.rows("key", "list")]


def test_a_double_click_is_one_click(page, new_page, own):
    page.goto("/settings")
    page.get_by_label("Name").fill("ada+store@example.com")
    page.get_by_label("Expires").fill("Never")
    double_click(page, "Create the key")
    new_page(own.url, page.get_by_label("Secret").input_value())
    page.goto("/settings")
    page.get_by_role("row").filter(has_text="ada+store").get_by_text("Revoke…").click()
    double_click(page, "Revoke")
    expect(page.get_by_role("status")).to_contain_text("The key is revoked")

    with receiver() as (url, requests):
        page.goto("/new-destination")
        page.get_by_label("Name").fill("twice")
        page.get_by_label("URL").fill(url)
        double_click(page, "Add")
        secret = page.get_by_label("Secret").input_value()
        page.get_by_role("link", name="Done").click()
        press(page, "Send a test")
        test = eventually(lambda: requests, "the test")[0]
        Webhook(secret).verify(test["body"], test["headers"])
        for file in (own.directory / "mirror").glob("*.sqlite*"):
            assert b"Copy it now" not in file.read_bytes(), file
    page.get_by_text("Remove…").click()
    double_click(page, "Remove")
    expect(page.get_by_role("status")).to_have_text("The destination is removed.")


def test_a_double_click_on_replay_sends_once(page, own):
    with receiver() as (url, requests):
        own.run("destination", "add", "old", "--type", "vendor", "--url", url)

        def times_sent(text):
            return sum(text in it["body"] for it in requests)

        own.add_review("Once more")
        eventually(lambda: times_sent(b"Once more"), "the webhook")
        page.goto("/activity")
        page.get_by_role("link", name="interaction.review").first.click()
        double_click(page, "Replay")
        expect(page.get_by_role("status")).to_have_text("The webhook was applied again.")
        own.add_review("The last")
        eventually(lambda: times_sent(b"The last"), "a later webhook")
        assert times_sent(b"Once more") == 2
        own.run("destination", "remove", "old")


def test_the_second_half_of_a_double_click_does_not_press_the_next_pages_button(page, own):
    own.run("destination", "add", "quick", "--url", "http://127.0.0.1:9", "--kind", "brand")
    page.goto("/destinations/quick")
    press(page, "Pause")
    page.evaluate("addEventListener('submit', () => document.title = 'Sent')")
    page.get_by_role("button", name="Resume").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.title().startswith("quick")
    assert [it["state"] for it in own.rows("destination", "list")] == ["paused"]
    own.run("destination", "remove", "quick")


def test_back_and_sending_again_makes_no_second_key(page, own):
    page.goto("/settings")
    for _ in range(2):
        page.get_by_label("Name").fill("gone-back")
        press(page, "Create the key")
        refusals = page.get_by_role("alert").all_inner_texts()
        page.go_back()
    assert "There is a key named gone-back already" in refusals[0]
    assert key_names(own).count("gone-back") == 1


def test_two_processes_act_once_and_a_late_repeat_is_told_so(own):
    admin = Visitor(own.url, own.admin_key)
    page_id = re.search(r'name="page_id" value="(\w+)"', admin.get("/settings").text).group(1)

    def create(url, name="once"):
        form = urlencode({"form_token": admin.token, "page_id": page_id, "name": name})
        host = own.url.removeprefix("http://")
        return request(f"{url}/keys", "POST", form, cookie=admin.cookie, host=host)

    with own.web() as announced, ThreadPoolExecutor() as pool:
        other = announced("Open the console at ").split("/sign-in")[0]
        answers = list(pool.map(create, [own.url, other] * 3))
    assert [answer.status for answer in answers] == [200] * 6
    assert len({re.search(r"lmk_\w+", answer.text).group() for answer in answers}) == 1

    # The same page with other fields is another form, and one that was refused can be sent again.
    assert [create(own.url, name).status for name in ["second", "?", "?"]] == [200, 422, 422]
    time.sleep(10)
    late = create(own.url).headers["location"]
    assert "nothing was done again" in admin.get(late).text


@pytest.mark.parametrize("script", [True, False])
def test_a_confirmation_names_its_object_and_can_be_left(new_page, own, script):
    first, second = f"first-{script}".lower(), f"second-{script}".lower()
    for name in (first, second):
        own.key(name, "--expires", "never")
    page = new_page(own.url, own.admin_key, java_script_enabled=script, **SCREENS["phone"])
    page.goto("/settings")

    def ask(name):
        page.get_by_role("row").filter(has_text=name).get_by_text("Revoke…").press("Enter")
        expect(page.get_by_role("dialog")).to_have_accessible_name(f"Revoke the key {name}?")

    ask(first)
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    if script:
        check_looks(page, "confirmation")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    ask(first)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    ask(first)
    box = page.get_by_role("button", name="Sign out").bounding_box()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.get_by_role("dialog")).to_have_count(0)
    ask(first)
    ask(second)
    press(page, "Revoke")
    assert first in key_names(own) and second not in key_names(own)


def test_an_old_tab_leaves_alone_what_has_taken_the_name_since(page, own):
    add = ["destination", "add", "reused", "--url", "http://127.0.0.1:9", "--kind", "brand"]
    own.key("reused")
    own.run(*add)
    page.goto("/settings")
    editing = page.context.new_page()
    editing.goto("/destinations/reused/edit")
    removing = page.context.new_page()
    removing.goto("/destinations/reused")
    removing.get_by_text("Remove…").click()

    own.run("key", "revoke", "reused")
    own.key("reused")
    confirm(page.get_by_role("row").filter(has_text="reused"), page, "Revoke")
    expect(page.get_by_role("status")).to_contain_text("revoked already")
    assert "reused" in key_names(own)

    own.run("destination", "remove", "reused")
    press(editing, "Save")
    expect(editing.get_by_role("status")).to_contain_text("nothing was done")
    own.run(*add)
    press(removing, "Remove")
    expect(removing.get_by_role("status")).to_contain_text("nothing was done")
    own.run("destination", "remove", "reused")


def test_a_replay_that_changes_nothing_says_so(page, own):
    for body, outcome in [
        ({"event": "interaction.review", "data": {}}, "quarantined"),
        ({"event": "no.such_event"}, "ignored"),
    ]:
        own.send(json.dumps(body))
        rows = eventually(lambda it=outcome: own.rows("deliveries", "--outcome", it), outcome)
        page.goto(f"/webhooks/{rows[-1]['id']}")
        press(page, "Replay")
        expect(page.locator(".notice.warn")).to_contain_text(re.compile(f"{outcome}.*no record"))


def test_a_resend_says_whether_anything_is_sent(page, own):
    def resend(only_failed=False):
        page.get_by_label("Since").fill("1h")
        page.get_by_label("Only what has failed").set_checked(only_failed)
        press(page, "Resend")
        return page.get_by_role("status").inner_text()

    with receiver() as (url, requests):
        own.run("destination", "add", "quiet", "--url", url, "--where", "content~resendable")
        page.goto("/destinations/quiet")
        assert "has had no message" in resend()
        own.add_review("Resendable")
        expect(page.get_by_role("row").filter(has_text="HTTP 200")).to_have_count(1)
        assert "Nothing has failed" in resend(only_failed=True)
        assert "being sent again" in resend()
        expect(page.get_by_role("row").filter(has_text="HTTP 200")).to_have_count(2)

        # Another tab's change reaches this one's buttons too.
        own.run("destination", "pause", "quiet")
        expect(page.get_by_role("button", name="Pause")).to_have_count(0)
        assert "Press Resume" in resend()
        assert len(requests) == 2
        press(page, "Resume")
        eventually(lambda: len(requests) == 3, "the message that waited")
        own.run("destination", "remove", "quiet")
