//! Sessions of the console, and the account in its addresses. `tests/web` has it in a browser.

use std::{fs, io};

use crate::support::{
    Running, Sandbox, assert_has, checkout, connect, eventually, review, review_id,
};
use crate::web::Visitor;

const WEB: &str = "listings-mirror web --data-dir mirror --listen 127.0.0.1:0";

fn url_of(server: &Running) -> String {
    server.announced("HTTP API at ")
}

impl Sandbox {
    fn new_key(&self, arguments: &str) -> String {
        let created = self.rows(&format!("key create {arguments}"));
        created[0]["key"].as_str().unwrap().to_owned()
    }

    fn add_keyless_account(&self, label: &str) {
        self.script(&format!(
            "LISTINGSAPI_WEBHOOK_SECRET=of-{label} listings-mirror account add {label} --data-dir mirror"
        ));
    }

    fn key_names(&self, label: &str) -> Vec<String> {
        let keys = self.rows(&format!("key list --account {label}"));
        Vec::from_iter(keys.iter().map(|key| key["name"].as_str().unwrap().into()))
    }
}

#[test]
fn signing_out_ends_every_copy_of_the_cookie_in_every_process_and_no_other_session() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let (url, key) = (url_of(&server), sandbox.new_key("ada --admin"));
    let second = sandbox.spawn(WEB);
    let (laptop, phone) = (Visitor::with_key(&url, &key), Visitor::with_key(&url, &key));
    let copy = laptop.at(&url_of(&second));
    assert!(copy.is_signed_in());

    assert_eq!(laptop.post("/sign-out", "").location(), "/sign-in");
    assert!(!laptop.is_signed_in());
    eventually("the copy to end", || (!copy.is_signed_in()).then_some(()));
    for visitor in [&laptop, &copy] {
        let answer = visitor.post("/keys", "name=stolen&access=admin");
        assert_eq!(answer.location(), "/sign-in");
    }
    assert_eq!(sandbox.key_names("default"), ["ada"]);
    assert!(phone.is_signed_in());
    assert!(Visitor::with_key(&url, &key).is_signed_in());
}

#[test]
fn signing_out_ends_the_session_of_the_printed_link() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let web = sandbox.spawn(WEB);
    let operator = Visitor::with_link(&web.announced("Open the console at "));
    operator.post("/sign-out", "");
    assert!(!operator.is_signed_in());
}

#[test]
fn sign_outs_take_a_fixed_space_and_a_forgotten_one_stays_ended() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let (url, key) = (url_of(&server), sandbox.new_key("shared"));
    let stored_bytes = || -> u32 {
        let sum = "SELECT COALESCE(SUM(item_size), 0) FROM config WHERE instr(sk, 'sign-outs')";
        let tables = sandbox.database("tables");
        tables.query_row(sum, [], |row| row.get(0)).unwrap()
    };
    let come_and_go = || {
        let visitor = Visitor::with_key(&url, &key);
        visitor.post("/sign-out", "");
        visitor
    };
    let ended = Vec::from_iter((0..52).map(|_| come_and_go()));
    let size = stored_bytes();
    assert!(size > 0);
    come_and_go();
    assert_eq!(stored_bytes(), size);
    assert!(!ended[0].is_signed_in() && !ended[51].is_signed_in());
    assert!(Visitor::with_key(&url, &key).is_signed_in());
    sandbox.run("key revoke shared");
    assert_eq!(stored_bytes(), 0);
}

#[test]
fn a_request_that_waits_gets_nothing_once_its_key_is_revoked() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let api = sandbox.api(&server, "follower");
    let request = format!(
        "GET /v1/changes?wait=60 HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n",
        api.key
    );
    api.get("/v1/changes");
    let waiting = connect(&url_of(&server), request.as_bytes());
    let admin = Visitor::with_key(&url_of(&server), &sandbox.new_key("ada --admin"));
    admin.post("/keys/follower/revoke", "");
    sandbox.post(&server, &[review(1, 5, "Too late.")]);
    assert_has(&io::read_to_string(waiting).unwrap(), "401 Unauthorized");
}

#[test]
fn nothing_of_a_purged_account_opens_the_next_one_of_its_label() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let url = url_of(&server);
    sandbox.add_keyless_account("cafe");
    let api = sandbox.api(&server, "old --admin --account cafe");
    // Each process has its own copy of the keys, so none of these refreshes another's.
    let (second, alone) = (
        sandbox.spawn(WEB),
        sandbox.spawn(&format!("{WEB} --account cafe")),
    );
    let invited = Visitor::with_link(&alone.announced("Open the console at "));
    let owner = Visitor::with_key(&url_of(&second), &api.key);
    api.get("/v1/status");

    sandbox.run("account remove cafe --yes --purge");
    sandbox.add_keyless_account("cafe");
    let new_key = sandbox.new_key("new --account cafe");
    assert_eq!(api.ask("/v1/status").status, 401);
    let answer = owner.post("/keys", "name=stolen&access=admin");
    assert_eq!(answer.location(), "/sign-in");
    assert!(!owner.is_signed_in() && !invited.is_signed_in());
    assert_eq!(sandbox.key_names("cafe"), ["new"]);
    assert!(Visitor::with_key(&url, &new_key).is_signed_in());
}

#[test]
fn an_operator_acts_on_the_account_in_the_address_and_others_cannot_tell_which_exist() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let url = url_of(&server);
    sandbox.add_keyless_account("cafe");
    sandbox.add_keyless_account("gym");
    let boss = Visitor::with_key(&url, &sandbox.new_key("boss --operator --admin"));
    assert_has(&boss.get("/a/gym").text, "Account <b>gym</b>");
    let created = boss.post("/a/cafe/keys", "name=owner");
    assert_has(&created.text, "lmk_cafe_");
    let revoked = boss.post("/a/cafe/keys/owner/revoke", "");
    assert_eq!(revoked.location(), "/a/cafe/settings?done=revoked");
    assert_has(&boss.get("/").text, "Account <b>default</b>");
    assert_eq!(boss.post("/a/nobody/keys", "name=lost").status, 404);

    for label in ["default", "cafe"] {
        let key = sandbox.new_key(&format!("client --admin --account {label}"));
        let client = Visitor::with_key(&url, &key);
        let (used, unused) = (client.get("/a/gym/"), client.get("/a/nobody/"));
        assert_eq!((used.status, &used.text), (404, &unused.text));
        assert!(!used.text.contains("gym"));
        assert_eq!(client.post("/a/gym/keys", "name=in").status, 404);
        assert_has(&client.get("/").text, &format!("\"/a/{label}/reviews\""));
    }
    assert_eq!(sandbox.key_names("gym"), [""; 0]);
    assert_eq!(sandbox.key_names("default"), ["boss", "client"]);
}

#[test]
fn a_review_that_only_a_webhook_has_shown_is_erased_before_the_summaries_are_built() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let (url, key) = (url_of(&server), sandbox.new_key("ada --admin"));
    let reply = fs::read_to_string(checkout().join("events/webhooks/interaction.response.json"));
    sandbox.deliver(&server, &[review(201, 1, "Cold soup."), reply.unwrap()]);
    // The summaries are lost, and the server cannot build them again.
    let _fault =
        sandbox.break_inserts("tables", "\"control::keys\" WHEN instr(NEW.pk, '#summary')");
    let lose = r#"DELETE FROM "control::keys" WHERE instr(pk, '#summary')"#;
    sandbox.database("tables").execute_batch(lose).unwrap();
    let (admin, id) = (Visitor::with_key(&url, &key), review_id(201));
    let shown = |path: &str| {
        let page = admin.get(path);
        assert_eq!(page.status, 200, "{path}");
        page.text
    };

    let erase = format!("/a/default/reviews/{id}/erase");
    assert_has(&shown(&format!("/a/default/records/review/{id}")), &erase);
    assert_has(&shown(&erase), "Cold soup.");
    assert_has(&shown(&erase), "Sorry about the rye");
    let erased = shown(admin.post(&erase, "").location());
    assert_has(&erased, "The timeline is being built");
    assert!(!erased.contains("Cold soup.") && !erased.contains("Sam Sample"));
    assert_eq!(admin.get("/a/default/attention").status, 503);
}
