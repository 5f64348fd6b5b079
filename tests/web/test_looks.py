"""Every page of `make console`'s account, on a desktop in light and on a phone in dark.

Set SCREENSHOTS to a directory to keep a picture of each.
"""

import os
import re
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from rig import ENVIRONMENT, Mirror, request, running

SCREENS = {
    "desktop": {"viewport": {"width": 1360, "height": 900}, "color_scheme": "light"},
    "phone": {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"},
}
PAGES = [
    "/",
    "/attention",
    "/attention/dismissed",
    "/reviews",
    "/stores",
    "/stores/7002",
    "/listings",
    "/report",
    "/report?store=tag:Cafe&every=month",
    "/compare?by=tag",
    "/records/location/7002",
    "/activity",
    "/activity/changes",
    "/destinations",
    "/destinations/crm",
    "/destinations/crm/edit",
    "/new-destination?type=email",
    "/settings",
    "/no-such-page",
]


def check_looks(page, name):
    if directory := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(directory) / f"{name}.png", full_page=True)
    findings = Axe().run(page).response["violations"]
    serious = [it for it in findings if it["impact"] in ("serious", "critical")]
    assert [(it["id"], it["nodes"][0]["html"]) for it in serious] == [], name
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    if page.viewport_size == SCREENS["phone"]["viewport"]:
        hides_columns = "all => all.some(it => it.scrollWidth > it.clientWidth)"
        assert not page.locator(".scroll").evaluate_all(hides_columns), name
    assert len(page.content().encode()) < 200_000, name


@pytest.fixture(scope="module")
def demo(tmp_path_factory, browser):
    """Its URL, and the cookies that its link gives."""
    command = ["listings-mirror", "demo", "--console"]
    with running(command, tmp_path_factory.mktemp("demo") / "log", ENVIRONMENT) as announced:
        link = announced("Open the console at ")
        context = browser.new_context()
        context.new_page().goto(link)
        state = context.storage_state()
        context.close()
        assert request(link).status == 403, "the link is good once"
        yield link.split("/sign-in")[0], state


@pytest.mark.parametrize("screen", SCREENS)
def test_every_page_is_accessible_and_fits(new_page, demo, screen):
    page = new_page(demo[0], storage_state=demo[1], **SCREENS[screen])
    for path in PAGES:
        assert page.goto(path).status == (404 if path == "/no-such-page" else 200)
        check_looks(page, screen + re.sub(r"\W+", "-", path))
    for start, link, name in [
        ("/activity/changes?origin=recovered", "tbody th a", "recovered"),
        ("/activity", "tbody th a", "webhook"),
        ("/reviews", "text=Erase…", "erase"),
    ]:
        page.goto(start)
        page.locator(link).first.click()
        page.wait_for_url(lambda url, start=start: not url.endswith(start))
        check_looks(page, f"{screen}-{name}")
    # Signing out would end the session that the other tests share.
    page.context.clear_cookies()
    page.goto("/")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    check_looks(page, f"{screen}-sign-in")


def test_the_account_has_history_losses_and_troubles(new_page, demo):
    page = new_page(demo[0], storage_state=demo[1])
    page.goto("/")
    days = page.locator("svg g title").all_text_contents()
    assert len(days) == 30
    assert sum(": 0 received" not in day for day in days) >= 25
    assert sum(" 0 recovered" not in day for day in days) >= 10
    for trouble in ["Failed listings", "1 Store that Google blocked", "Unanswered poor reviews"]:
        expect(page.get_by_role("link", name=trouble)).to_be_visible()
    expect(page.get_by_role("region", name="Health")).to_contain_text("crm has been failing")
    lost = page.locator("dt:text('Lost and recovered') + dd")
    expect(lost).to_have_text(re.compile(r"^[1-9]\d* \(\d+\.\d%\)$"))
    lost.get_by_role("link").click()
    expect(page.get_by_label("From")).not_to_be_empty()


def test_long_and_right_to_left_text_stays_in_its_place(new_page, mirror, keys):
    texts = ["ש" * 30_000, "مرحبا بالعالم، هذا تقييم. " * 400, "\u202edrawkcab " + "Z\u0351" * 500]
    reviews = [mirror.add_review(text, rating=1, location=7003) for text in texts]
    name = {"name": "\u202bمتجر\u202c " + "W" * 300}
    mirror.tell_vendor("perform", action="edit_location", location=7003, edit=name)
    mirror.run("sync", "--wait")
    page = new_page(mirror.url, keys["admin"], **SCREENS["phone"])
    paths = ["/", "/stores", "/stores/7003", "/listings", "/activity/changes", "/settings"]
    for path in [*paths, f"/records/review/{reviews[0]}", "/reviews?store=7003"]:
        page.goto(path)
        assert "\ufffd" not in page.content(), path
        check_looks(page, "long" + re.sub(r"\W+", "-", path)[:16])
    expect(page.locator(".text", has_text="مرحبا")).to_have_css("direction", "rtl")


def test_an_empty_mirror_says_what_to_do_next(new_page, tmp_path):
    with Mirror(tmp_path).serve() as empty:
        page = new_page(empty.url, empty.key("admin", "--admin"))
        for path, advice in {
            "/": "Set LISTINGSAPI_KEY",
            "/reviews": "as soon as the import or a webhook brings them",
            "/stores": "as soon as the import or a webhook brings them",
            "/listings": "as soon as the import or a webhook brings them",
            "/report": "Nothing needs attention",
            "/compare": "No reviews in this period",
            "/activity": "has this mirror’s webhook URL",
            "/destinations": "Add one",
            "/settings": "listings-mirror setup",
            "/stores/7001": "Check the address",
        }.items():
            page.goto(path)
            expect(page.get_by_role("main")).to_contain_text(advice)
            check_looks(page, "empty" + re.sub(r"\W+", "-", path))
        page.close()


def test_an_import_shows_its_progress(new_page, tmp_path):
    simulator = ["vendor-simulator", "--listen", "127.0.0.1:0", "--quiet", "--locations", "40"]
    with (
        running(simulator, tmp_path / "vendor.log", ENVIRONMENT) as announced,
        Mirror(tmp_path, announced("")).serve() as slow,
    ):
        page = new_page(slow.url, slow.key("reader"))
        importing = page.get_by_role("region", name="Importing your account")
        expect(importing).to_contain_text(re.compile(r"\d+%"))
        check_looks(page, "importing")
        page.close()
