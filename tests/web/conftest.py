"""One mirror and one Chromium for all the tests. Build the binaries first."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from rig import served

# The limit only ends a test that has failed.
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def mirror(tmp_path_factory):
    with served(tmp_path_factory.mktemp("web"), "--locations", "3") as mirror:
        yield mirror


@pytest.fixture(scope="session")
def keys(mirror):
    return {
        "admin": mirror.key("admin", "--admin"),
        "reader": mirror.key("reader"),
        "manager": mirror.key("manager", "--location", "7001"),
    }


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install Chromium, or set CHROMIUM to its path"
    flags = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def new_page(browser):
    """Opens pages, and fails the test if one logs an error or asks another host for anything."""
    contexts, faults = [], []

    def note_message(message):
        # The browser logs a page's own 4xx, which the tests check for themselves.
        if (
            message.type == "error"
            and "the server responded with a status of 4" not in message.text
        ):
            faults.append(message.text)

    def note_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    def note_response(response):
        if not response.request.is_navigation_request() and response.status >= 400:
            faults.append(f"{response.status} from {response.url}")

    def open_page(url, key=None, **options):
        contexts.append(browser.new_context(**{"base_url": url, "locale": "en-US", **options}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", note_message)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", note_request)
        page.on("response", note_response)
        if key:
            page.goto("/sign-in")
            page.get_by_label("Your key").fill(key)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def admin(new_page, mirror, keys):
    return new_page(mirror.url, keys["admin"])
