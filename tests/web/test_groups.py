"""A manager's week: groups, a person's alerts, comparisons and reports.

The stores 7001 and 7004 are in the folder North, 7002 in South and 7003 in Coast.
"""

import csv
import email
import email.policy
import os
import socket
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from playwright.sync_api import expect
from rig import eventually, served
from test_looks import SCREENS, check_looks


class Mailbox:
    def __init__(self):
        self.mails = []

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def await_subject(self, words):
        return eventually(lambda: [it for it in self.mails if words in it["Subject"]], words)[0]


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", port)
    server.start()
    with served(
        tmp_path_factory.mktemp("groups"), "--locations", "4", "--reviews", "150"
    ) as mirror:
        for store in [7001, 7004]:
            edit = {"name": "<b>Corner</b> Cafe"}
            mirror.tell_vendor("perform", action="edit_location", location=store, edit=edit)
        mirror.run("sync", "location", "--wait")
        mirror.run("report", "ratings")
        mirror.env["MIRROR_SMTP_URL"] = f"smtp://127.0.0.1:{port}"
        mirror.run("secret", "set", "--smtp-url", "--from", "hq@example.com")
        del mirror.env["MIRROR_SMTP_URL"]
        mirror.admin_key, mirror.mailbox = mirror.key("admin", "--admin"), mailbox
        yield mirror
    server.stop()


@pytest.mark.parametrize("screen", SCREENS)
def test_a_managers_alerts_take_an_address_and_no_url_or_id(new_page, chain, screen):
    page = new_page(chain.url, chain.admin_key, **SCREENS[screen])
    page.goto("/destinations")
    page.get_by_role("link", name="Email a person").click()
    expect(page.get_by_label("URL")).to_have_count(0)
    page.get_by_label("To", exact=True).fill(f"Ada <ada+{screen}@example.com>")
    page.get_by_label("Folder: North").check()
    page.get_by_label("Poor reviews", exact=True).first.select_option("3 stars or fewer")
    page.get_by_label("Report", exact=True).select_option("Every month")
    check_looks(page, f"{screen}-person")
    page.get_by_role("button", name="Add").dblclick()
    expect(page.get_by_role("heading", name=f"ada-{screen}-example-com")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text("Folder: North")

    chain.mailbox.mails.clear()
    chain.await_record("review", chain.add_review("Elsewhere", rating=1, location=7002))
    chain.add_review("So-so", rating=3, location=7004)
    city = chain.rows("get", "location", "7004")[0]["state"]["city"]
    alert = chain.mailbox.await_subject(f"<b>Corner</b> Cafe ({city})")
    assert (alert["From"], len(chain.mailbox.mails)) == ("hq@example.com", 1)

    page.get_by_role("button", name="Send the last report").click()
    html = chain.mailbox.await_subject("Monthly report").get_body(["html"]).get_content()
    assert "<b>Corner" not in html
    assert "#2" not in html
    mail = new_page(chain.url, **SCREENS[screen])
    mail.set_content(html)
    expect(mail.get_by_role("cell", name=f"<b>Corner</b> Cafe ({city})")).to_be_visible()
    check_looks(mail, f"{screen}-mail")

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Send alerts").select_option("Weekly")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("main")).to_contain_text("Mon 08:00 UTC")
    (row,) = chain.rows("destination", "list")
    kept = (row["filter"]["locations"], row["max_rating"], row["report"])
    assert kept == (["folder:North"], 3, "monthly")
    chain.run("destination", "remove", row["name"])


def test_a_comparison_and_its_file_have_the_figures_of_the_command(new_page, chain):
    page = new_page(chain.url, chain.admin_key)
    page.goto("/compare")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    reported = chain.rows("report", "ratings", "--by", "folder", "--since", "89d")
    assert {it["folder"]: (int(it["count"]), float(it["average"])) for it in rows} == {
        it["folder"]: (it["count"], it["average"]) for it in reported
    }
    expect(page.locator("tbody th")).to_have_text([it["folder"] for it in rows])
    page.get_by_role("link", name="North").click()
    expect(page.locator("tbody th")).to_have_count(2)
    page.go_back()
    expect(page.get_by_role("heading", name="Compare")).to_be_visible()


def test_a_key_for_a_group_sees_and_prints_only_its_own_stores(new_page, chain):
    admin = new_page(chain.url, chain.admin_key)
    admin.goto("/settings")
    admin.get_by_label("Name").fill("north")
    admin.get_by_label("Only some stores").check()
    admin.get_by_label("Stores, if only some").select_option(label="Folder: North")
    admin.get_by_role("button", name="Create the key").click()
    page = new_page(chain.url, admin.locator("input.mono").input_value())

    for path in ["/stores", "/reviews", "/attention", "/listings", "/compare", "/report"]:
        page.goto(path)
        assert not [word for word in ["South", "Coast", "#2", "#3"] if word in page.content()], path
    assert page.goto("/report?store=folder:South").status == 404

    page.goto("/report?every=month")
    page.get_by_role("link", name="Earlier").click()
    page.wait_for_url("**/*day=*")
    months = chain.rows("report", "ratings", "--by", "month", "--location", "folder:North")
    (month,) = [it for it in months if it["period"] in page.url]
    figures = page.locator(".stats dd").all_inner_texts()
    assert [it.split()[0] for it in figures[:2]] == [str(month["count"]), f"{month['average']:.2f}"]
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_have_count(0)
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
    if directory := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(directory) / "printed-report.png", full_page=True)
