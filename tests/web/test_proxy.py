"""The console behind a real nginx."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from rig import eventually, request
from test_actions import confirm, press
from test_pages import download

PREFIX = "proxy_set_header X-Forwarded-Prefix /mirror;"


@contextmanager
def nginx(directory, directives):
    """Yields its URL. It has nothing outside `/mirror/`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    scratch = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    locations = f"location / {{ return 404; }} location /mirror/ {{ {directives} }}"
    config = directory / "nginx.conf"
    config.write_text(
        "daemon off; master_process off; pid pid; events {}"
        f"http {{ access_log off; {scratch} server {{ listen 127.0.0.1:{port}; {locations} }} }}"
    )
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-p", directory, "-c", config, "-e", "stderr"]) as server:
        try:
            eventually((directory / "pid").exists, "nginx")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


# With a slash after the address, nginx takes `/mirror` off each request.
@pytest.mark.parametrize("slash", ["/", ""])
def test_it_works_under_a_path_and_beside_another_apps_cookie(
    new_page, mirror, keys, tmp_path, slash
):
    with nginx(tmp_path, f"proxy_pass {mirror.url}{slash}; {PREFIX}") as url:
        page = new_page(url)
        page.goto("/mirror/reviews?stars=5")
        page.evaluate("document.cookie = 'greeting=grüße; path=/'")
        page.get_by_label("Your key").fill(keys["admin"])
        press(page, "Sign in")
        expect(page).to_have_url("/mirror/reviews?stars=5")
        expect(page.get_by_text("style sheet did not load")).to_be_hidden()
        assert {row["stars"] for row in download(page)} == {"5"}
        assert {it["path"] for it in page.context.cookies() if it["httpOnly"]} == {"/mirror"}

        page.get_by_role("link", name="Settings").click()
        page.get_by_label("Name").fill("proxied")
        press(page, "Create the key")
        bearer = {"authorization": f"Bearer {page.get_by_label('Secret').input_value()}"}
        assert request(f"{url}/mirror/v1/status", **bearer).status == 200
        page.get_by_role("link", name="Done").click()
        confirm(page.get_by_role("row").filter(has_text="proxied"), page, "Revoke")
        expect(page).to_have_url("/mirror/a/default/settings")

        for path in ["/mirror/activity", "/mirror/a/default/activity"]:
            page.goto(path)
            review = mirror.add_review("Through a proxy")
            expect(page.get_by_role("row").filter(has_text=review)).to_have_count(1)
        press(page, "Sign out")
        expect(page).to_have_url("/mirror/sign-in")
        page.close()


@pytest.mark.parametrize("slash", ["/", ""])
def test_a_proxy_that_does_not_name_its_path_is_told_to(browser, mirror, tmp_path, slash):
    with nginx(tmp_path, f"proxy_pass {mirror.url}{slash};") as url, browser.new_page() as page:
        for path in ["/mirror/", "/mirror/a/default/stores/7001"]:
            page.goto(url + path)
            expect(page.get_by_text("X-Forwarded-Prefix: /mirror")).to_be_visible()


@pytest.mark.parametrize(
    ("header", "status"), [("X-Other", 403), ("Host", 303), ("X-Forwarded-Host", 303)]
)
def test_over_plain_http_a_form_needs_the_browsers_host(mirror, keys, tmp_path, header, status):
    directives = f"proxy_pass {mirror.url}/; {PREFIX} proxy_set_header {header} $http_host;"
    with nginx(tmp_path, directives) as url:
        answer = request(f"{url}/mirror/sign-in", "POST", f"key={keys['reader']}", origin=url)
    assert answer.status == status
    assert ("X-Forwarded-Host" in answer.text) == (status == 403)


def test_a_prefix_cannot_put_markup_or_another_host_in_a_page(mirror):
    for prefix, location in [('/"><b>', "/sign-in"), ("//elsewhere/", "/elsewhere/sign-in")]:
        assert request(mirror.url, x_forwarded_prefix=prefix).headers["location"] == location
