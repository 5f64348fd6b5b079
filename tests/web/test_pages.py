"""What the pages show, in a browser."""

import csv
import json
import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from rig import ENVIRONMENT, Mirror, eventually, running

MARKUP = """<script>document.title = "run"</script><img src=x onerror=alert(1)> "q" &amp;"""


def shown(page):
    links = page.get_by_role("link", name="Details").evaluate_all("all => all.map(a => a.pathname)")
    return [link.rsplit("/", 1)[1] for link in links]


def every_page(page):
    reviews, older = shown(page), page.get_by_role("link", name="Older reviews")
    while older.count():
        page.goto(older.get_attribute("href"))
        reviews += shown(page)
    return reviews


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    with open(started.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_inbox_and_its_download_select_what_the_command_line_does(admin, mirror):
    mirror.await_record("review", mirror.add_review("=1+1 Crème brûlée, won’t return", rating=2))
    for choices, flags in [
        ({}, []),
        ({"Store": "7002", "Answered": "yes"}, ["--location", "7002", "--where", "responded=true"]),
        (
            {"Stars": "1-2", "Answered": "no"},
            ["--where", "rating<=2", "--where", "responded=false"],
        ),
    ]:
        admin.goto("/reviews")
        for label, value in choices.items():
            admin.get_by_label(label, exact=True).select_option(value)
        with admin.expect_navigation():
            admin.get_by_role("button", name="Filter").click()
        rows = download(admin)
        expected = [row["id"] for row in mirror.rows("list", "review", *flags)]
        assert every_page(admin) == [row["id"] for row in rows] == expected != []
    assert "'=1+1 Crème brûlée, won’t return" in [row["text"] for row in rows]

    admin.goto("/reviews")
    admin.get_by_label("Search").fill("CREME BRULEE, won't")
    admin.keyboard.press("Enter")
    expect(admin.get_by_role("article")).to_have_count(1)


def test_a_search_finds_all_its_words_in_any_order_and_script(admin, mirror):
    texts = [
        "Tepid cocoa and a surly cashier",
        "Tepid tea",
        "کیک یخ زده",
        "ハンバーグ",
        "パンが好き",
    ]
    ids = [mirror.add_review(text) for text in texts]
    for review in ids:
        mirror.await_record("review", review)
    for typed, expected in [
        ("surly, COCOA", [ids[0]]),
        ("tepid surly", [ids[0]]),
        ('"surly cocoa"', []),
        ("زده كيك", [ids[2]]),
        ("パン", [ids[4]]),
    ]:
        admin.goto("/reviews")
        admin.get_by_label("Search").fill(typed)
        with admin.expect_navigation():
            admin.keyboard.press("Enter")
        assert shown(admin) == expected, typed


def test_a_figure_leads_to_exactly_its_reviews(new_page, tmp_path):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    first_day = today - timedelta(days=29)
    hour = timedelta(hours=1)
    reviews = [(first_day - hour, 3), (first_day + hour, 3), (today, 4), (today, None)]
    with Mirror(tmp_path).serve() as keyless:
        for number, (date, rating) in enumerate(reviews):
            keyless.send(
                webhook("interaction.review", number, rating=rating, date=date.isoformat())
            )
        eventually(lambda: len(keyless.rows("changes")) == 4, "the changes")
        page = new_page(keyless.url, keyless.key("reader"), timezone_id="America/Los_Angeles")
        page.goto("/stores?days=30")
        page.get_by_role("link", name="Store 7001").click()
        expect(page.locator("dt:text('Unanswered, 30 days') + dd")).to_have_text("2")
        page.go_back()
        with page.expect_navigation():
            page.get_by_role("link", name="2", exact=True).click()
        expected = shown(page)
        assert [review[-1] for review in expected] == ["2", "1"]
        expect(page.get_by_label("From")).to_have_value(str(first_day.date()))
        expect(page.get_by_text("Days are counted in UTC time")).to_be_visible()
        with page.expect_navigation():
            page.get_by_role("button", name="Filter").click()
        assert shown(page) == expected

        # The download follows the form, even before Filter is pressed.
        page.get_by_label("Stars", exact=True).select_option("4")
        assert [row["id"] for row in download(page)] == expected[:1]
        page.goto("/reviews?since=7d")
        expect(page.get_by_label("From")).to_have_value("7d")
        page.close()


def test_a_manager_and_an_admin_are_told_when_reading_has_stopped(new_page, tmp_path):
    simulator = ["vendor-simulator", "--quiet", "--locations", "1", "--plan", "100000"]
    with running(simulator, tmp_path / "log", ENVIRONMENT) as announced:
        mirror = Mirror(tmp_path, announced(""))
        mirror.run("sync", "--wait")
        key = mirror.key("manager", "--location", "7001")
        with mirror.serve():
            page = new_page(mirror.url, key)
            expect(page.get_by_text("Last updated")).to_be_visible()
            expect(page.get_by_role("alert")).to_have_count(0)
            page.close()
        mirror.env["LISTINGSAPI_KEY"] = "revoked-key"
        with mirror.serve():
            page = new_page(mirror.url, key)
            eventually(lambda: "may be out of date" in page.goto("/reviews").text(), "the warning")
            expect(page.get_by_role("alert")).to_contain_text("Last updated")
            page.close()
            admin = new_page(mirror.url, mirror.key("admin", "--admin"))
            admin.get_by_role("button", name="Sync now").click()
            expect(admin.get_by_role("status")).to_contain_text("Nothing is read yet")
            admin.close()


def test_a_search_goes_on_past_what_one_request_reads(new_page, tmp_path):
    simulator = ["vendor-simulator", "--quiet", "--locations", "1", "--reviews", "900"]
    with running([*simulator, "--plan", "100000"], tmp_path / "log", ENVIRONMENT) as announced:
        large = Mirror(tmp_path, announced(""))
        large.env["MIRROR_FAMILIES"] = "reviews"
        large.run("sync", "--wait")
    filters = ["--where", "rating=1", "--where", "responded=true", "--where", "content~coffee"]
    expected = [row["id"] for row in large.rows("list", "review", *filters)]
    assert 1 < len(expected) < 25
    with large.web() as announced:
        link = announced("Open the console at ")
        page = new_page(link)
        page.goto(link)
        first = page.goto("/reviews?q=coffee&stars=1&answered=yes").text()
        assert first.count("<article") < len(expected)
        expect(page.locator(".pager")).to_have_count(0)
        assert shown(page) == expected


def test_a_refused_filter_keeps_what_was_typed(admin):
    assert admin.goto("/reviews?q=rye&since=2026-03-02&until=2026-03-01").status == 422
    expect(admin.get_by_role("alert")).to_contain_text("swap them")
    expect(admin.get_by_label("Search")).to_have_value("rye")
    expect(admin.get_by_label("From")).to_have_value("2026-03-02")


def test_stores_are_sorted_and_searched_and_agree_with_the_report(admin, mirror):
    ratings = mirror.rows("report", "ratings", "--since", "364d")
    admin.goto("/stores?days=365")
    with admin.expect_navigation():
        admin.get_by_role("link", name="Reviews").last.click()
    counts = admin.locator("tbody td:nth-child(4)").all_text_contents()
    assert [int(count) for count in counts] == sorted((it["count"] for it in ratings), reverse=True)
    expect(admin.get_by_role("columnheader", name="Reviews")).to_have_attribute(
        "aria-sort", "descending"
    )

    admin.get_by_label("Search").fill(" BRINDLE")
    admin.keyboard.press("Enter")
    expect(admin.locator("tbody tr")).to_have_count(1)
    [rating] = [it for it in ratings if it["location_id"] == "7002"]
    expect(admin.locator("tbody .score")).to_contain_text(f"{rating['average']:.1f}")


def test_a_failed_listing_shows_its_cause_and_its_recovery_on_a_timeline(admin, mirror):
    for status in ["SYNCED", "REQUIRING_ACTION"]:
        listing = {"location": 7002, "site": 4, "status": status}
        mirror.tell_vendor("perform-unannounced", action="submit_listing", **listing)
        mirror.run("sync", "listing", "--wait")
    for path in ["/stores/7002", "/attention?reason=listing_failed", "/listings?show=failed"]:
        admin.goto(path)
        expect(admin.get_by_role("main")).to_contain_text("The owner must confirm by phone")

    admin.locator('a[href="/a/default/records/listing/7002:4"]').click()
    step = admin.get_by_role("listitem").filter(has_text="Recovered").first
    expect(step.get_by_role("row").filter(has_text=re.compile(r"^\s*Status"))).to_have_text(
        re.compile(r"Live\s*Failed")
    )


def test_activity_updates_by_itself(admin, mirror):
    admin.goto("/activity?event=interaction.review&store=7002")
    mirror.add_review("Seen as it arrives", location=7002)
    row = admin.get_by_role("row").filter(has_text="Seen as it arrives")
    expect(row).to_contain_text("Applied")
    row.get_by_text("Show").click()
    expect(row.locator("pre")).to_be_visible()


def test_it_works_with_a_keyboard_and_without_script(new_page, mirror, keys):
    page = new_page(mirror.url, keys["manager"], java_script_enabled=False)
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Reviews")).to_be_visible()
    expect(page.locator("time").first).to_contain_text("UTC")


def webhook(event, number, **fields):
    interaction = {"id": f"00000000-0000-4000-8000-{number:012}", **fields}
    return json.dumps({"event": event, "location_id": "7001", "data": {"interaction": interaction}})


def test_a_strangers_text_and_links_stay_text_and_times_are_the_viewers(new_page, tmp_path):
    links = ["javascript:alert(1)", "data:text/html,x", "https://reviews.example/1"]
    with Mirror(tmp_path).serve() as keyless:
        for number, link in enumerate(links):
            text = {"content": MARKUP, "title": MARKUP, "author_name": MARKUP, "permalink": link}
            date = f"2026-03-0{number + 1}T23:30:00Z"
            keyless.send(webhook("interaction.review", number, rating=1, date=date, **text))
        first = "00000000-0000-4000-8000-000000000000"
        keyless.send(webhook("interaction.response", 9, parent_id=first, content="Sorry"))
        # Without a date it counts as new, and so it is on the overview.
        keyless.send(webhook("interaction.review", 8, rating=1, **text | {"permalink": links[0]}))
        eventually(lambda: len(keyless.rows("changes")) == 5, "the changes")

        page = new_page(keyless.url, keyless.key("admin", "--admin"), timezone_id="Asia/Tokyo")
        for path in ["/", f"/records/review/{first}", "/activity/changes", "/reviews"]:
            page.goto(path)
            expect(page.get_by_role("main")).to_contain_text(MARKUP[:50])
            expect(page.locator("main img, main script")).to_have_count(0)
            hrefs = page.locator("a").evaluate_all("all => all.map(a => a.protocol)")
            assert set(hrefs) <= {"http:", "https:"}
        expect(page.get_by_role("link", name="Answer on")).to_have_attribute("href", links[2])

        # In Tokyo, the first review was written on the 2nd. Only a webhook shows its reply.
        page.get_by_label("From").fill("2026-03-02")
        page.get_by_label("To", exact=True).fill("2026-03-02")
        page.get_by_role("button", name="Filter").click()
        expect(page.get_by_role("article")).to_have_count(1)
        expect(page.get_by_role("article")).to_contain_text(
            re.compile(r"Mar 2, 2026, 8:30\sAM.*Sorry", re.DOTALL)
        )
        assert [row["date"] for row in download(page)] == ["2026-03-02T08:30:00+09:00"]
        page.goto("/reviews?answered=yes")
        assert shown(page) == [first]
        page.close()
