"""Who may see and do what. The routes are read from the router, so a new one is covered too.

The pages of all accounts are in `test_accounts`.
"""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect
from rig import ROOT, Mirror, request

ROUTER = (ROOT / "shared/web/src/console/mod.rs").read_text()
ROUTES = [
    (route, re.findall(r"\b(get|post)\(", handlers))
    for route, handlers in re.findall(
        r'\.route\(\s*"([^"]+)",(.*?)(?=\n        \.)', ROUTER, re.DOTALL
    )
    if not route.startswith(("/assets", "/accounts"))
]
MANAGERS_PAGES = {
    "/",
    "/attention",
    "/reviews",
    "/reviews.csv",
    "/stores",
    "/stores/{id}",
    "/listings",
    "/report",
    "/compare",
    "/compare.csv",
    "/records/{kind}/{id}",
}


class Visitor:
    def __init__(self, url, key, **headers):
        self.url = url
        self.set_cookie = request(f"{url}/sign-in", "POST", f"key={key}", **headers).headers[
            "set-cookie"
        ]
        self.cookie = self.set_cookie.split(";")[0]
        self.token = re.search(r'name="form_token" value="(\w+)"', self.get("/").text).group(1)

    def get(self, path):
        return request(self.url + path, cookie=self.cookie, accept="text/html")

    def post(self, path, token, **headers):
        body = urlencode({"form_token": token})
        return request(self.url + path, "POST", body, cookie=self.cookie, **headers)


@pytest.fixture(scope="module")
def paths(mirror):
    """Gives the routes that take a method, each with a path that names something of one store."""
    mirror.run("destination", "add", "walked", "--url", "http://127.0.0.1:9", "--kind", "brand")
    ids = {}
    for store in (7001, 7002):
        review = mirror.add_review(f"Of store {store}", rating=1, location=store)
        mirror.await_record("review", review)
        webhook = mirror.rows("deliveries", "--location", str(store))[-1]["id"]
        ids[store] = {"stores": store, "webhooks": webhook, "reviews": review, "records": review}

    def of(method, store=7001):
        for route, methods in ROUTES:
            if method in methods:
                parts = {
                    "kind": "review",
                    "name": "walked",
                    "id": ids[store].get(route.split("/")[1]),
                }
                yield route, route.format(**parts)

    assert len(ROUTES) == ROUTER.count('.route("') + ROUTER.count(".route(\n") - 2
    yield of
    mirror.run("destination", "remove", "walked")


def test_without_a_session_every_route_leads_to_the_sign_in_page(mirror, paths):
    for method in ["get", "post"]:
        for _, path in paths(method):
            answer = request(mirror.url + path, method.upper(), cookie="mirror_session=forged")
            assert (answer.status, answer.headers["location"].split("?")[0]) == (303, "/sign-in")


def test_every_link_and_form_of_every_page_names_the_account(
    mirror: Mirror, keys: dict[str, str], paths: Callable[[str], Iterator[tuple[str, str]]]
) -> None:
    admin = Visitor(mirror.url, keys["admin"])
    for route, path in paths("get"):
        answer = admin.get(f"/a/default{path}")
        assert answer.status == 200, route
        if answer.headers["content-type"].startswith("text/html"):
            links = re.findall(r"""\s(?!value=)[\w-]+=["'](/[^"']*)""", answer.text)
            assert "/a/default/sign-out" in links
            assert [it for it in links if not it.startswith(("/a/default", "/assets/"))] == []


def test_a_limited_key_sees_only_its_stores_and_no_operators_page(mirror, keys, paths):
    manager, admin = Visitor(mirror.url, keys["manager"]), Visitor(mirror.url, keys["admin"])
    others = [it for it in mirror.rows("export") if it["location_id"] in ("7002", None)]
    secrets = {
        "Brindlemoor",
        "Of store 7002",
        '"7002"',
        "/7002",
        "/activity",
        "/destinations",
        "/settings",
    }
    secrets |= {it["id"] for it in others if len(it["id"]) > 30}
    seen = set()
    for (route, own), (_, other) in zip(paths("get"), paths("get", 7002), strict=True):
        assert admin.get(other).status == 200, other
        answers = [
            manager.get(path) for path in (own, other, f"{own}?q=brindle", f"{own}?store=7001,7002")
        ]
        for answer in answers:
            assert [secret for secret in secrets if secret in answer.text] == [], route
        if answers[0].status == 200:
            seen.add(route)
        if own != other:
            assert answers[1].status in (403, 404), route
    assert seen == MANAGERS_PAGES
    assert manager.get("/stores/7002").text == manager.get("/stores/9999").text
    assert manager.get("/reviews?store=7002").text == manager.get("/reviews?store=9999").text


def test_only_an_admins_own_form_can_act(mirror, keys, paths):
    admin, reader, manager = (
        Visitor(mirror.url, keys[name]) for name in ("admin", "reader", "manager")
    )
    before = mirror.rows("destination", "list"), mirror.rows("key", "list")
    for _, path in paths("post"):
        answers = [
            reader.post(path, reader.token),
            manager.post(path, manager.token),
            admin.post(path, ""),
            admin.post(path, reader.token),
            admin.post(path, admin.token, origin="http://127.0.0.1:9"),
            admin.post(path, admin.token, sec_fetch_site="same-site"),
        ]
        assert [answer.status for answer in answers] == [403] * len(answers), path
    assert (mirror.rows("destination", "list"), mirror.rows("key", "list")) == before
    assert admin.post("/destinations/walked/test", admin.token).status == 303

    for _, path in paths("get"):
        forms = re.findall(r'<form[^>]*method="post"[^>]*>', reader.get(path).text)
        assert all("/sign-out" in form for form in forms), path


def test_the_cookie_and_the_headers(mirror, keys):
    plain = Visitor(mirror.url, keys["reader"])
    assert set(plain.set_cookie.split("; ")) >= {"HttpOnly", "SameSite=Lax"}
    assert "Secure" not in plain.set_cookie
    assert keys["reader"] not in plain.set_cookie
    assert "; Secure" in Visitor(mirror.url, keys["reader"], x_forwarded_proto="https").set_cookie
    for path in ["/", "/no-such-page", "/stores/x"]:
        policy = plain.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    assert request(f"{mirror.url}/v1/status", cookie=plain.cookie).status == 401
    assert (
        plain.post("/sign-out", plain.token, origin=mirror.url)
        .headers["set-cookie"]
        .endswith("Max-Age=0")
    )


def test_on_loopback_only_known_host_names_are_answered(mirror):
    with mirror.web("--web-host", "https://Mirror.example/") as announced:
        link = announced("Open the console at ")
        page = link.split("?")[0]
        assert request(link, host="elsewhere.example").status == 403
        for host in ["localhost:8081", "[::1]:8081", "mirror.example"]:
            assert request(page, host=host).status == 200
        assert "set-cookie" not in request(link, "HEAD").headers
        assert [request(link).status, request(link).status] == [303, 403]


def test_signing_in_returns_to_the_page_but_never_to_another_site(new_page, mirror, keys):
    page = new_page(mirror.url)
    page.goto("/reviews?stars=1")
    page.get_by_label("Your key").fill(keys["reader"][:-1])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown, revoked or expired")
    assert keys["reader"][:-1] not in page.content()
    page.get_by_label("Your key").fill(f" {keys['reader']} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/reviews?stars=1")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    for target in ["//127.0.0.1:9", "/\\127.0.0.1:9", "/\t/127.0.0.1:9", "http://127.0.0.1:9"]:
        body = f"key={keys['reader']}&next={quote(target)}"
        assert request(f"{mirror.url}/sign-in", "POST", body).headers["location"] == "/a/default/"
