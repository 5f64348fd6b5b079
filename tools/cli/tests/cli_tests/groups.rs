//! Tags, folders and store codes. 7001 has the tags Flagship and Cafe and the folder North, and 7002
//! the tag Cafe and the folder South.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use vendor_simulator::Action;

use crate::accounts::{add_without_key, send};
use crate::receiver::Receiver;
use crate::support::{Sandbox, assert_has, eventually, json_lines, review};
use crate::vendor::{Vendor, now};

fn imported() -> (Sandbox, Vendor) {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    (sandbox, vendor)
}

fn regroup(sandbox: &Sandbox, vendor: &Vendor, location: u64, tags: &[&str]) {
    let action = Action::RegroupLocation {
        location,
        tags: tags.iter().map(|tag| tag.to_string()).collect(),
        folder: None,
    };
    vendor.simulator().perform(now(), action).unwrap();
    sandbox.run("sync location --wait");
}

fn stores_in(rows: &[Value]) -> Vec<&str> {
    let ids = rows.iter().filter_map(|row| row["location_id"].as_str());
    Vec::from_iter(BTreeSet::from_iter(ids))
}

#[test]
fn a_group_selects_stores_in_every_command_and_an_empty_one_is_refused() {
    let (sandbox, vendor) = imported();
    for command in ["list review", "changes", "report ratings"] {
        for (selectors, expected) in [
            ("tag:flagship", &["7001"][..]),
            ("'Tag: Cafe'", &["7001", "7002"]),
            ("folder:South", &["7002"]),
            ("code:store-7002,7001", &["7001", "7002"]),
        ] {
            let rows = sandbox.rows(&format!("{command} --location {selectors}"));
            assert_eq!(stores_in(&rows), expected, "{command} {selectors}");
        }
    }
    for command in ["list review", "deliveries", "report attention", "replay"] {
        let line = format!("listings-mirror {command} --location tag:cafes --data-dir mirror");
        assert_has(&sandbox.refused(&line), "no store has the tag “cafes”");
    }
    regroup(&sandbox, &vendor, 7002, &["Salem, OR"]);
    let rows = sandbox.rows("list review --location 'tag:Salem%2C OR'");
    assert_eq!(stores_in(&rows), ["7002"]);
}

#[test]
fn a_groups_ratings_are_those_of_its_stores_together() {
    let (sandbox, vendor) = imported();
    let stores = sandbox.rows("report ratings");
    let [first, second] = [0, 1].map(|index| stores[index]["count"].as_u64().unwrap());
    let counts = |by: &str| {
        let rows = sandbox.rows(&format!("report ratings --by {by}"));
        Value::from_iter(
            rows.iter()
                .map(|row| json!([row.get(by).unwrap(), row["count"]])),
        )
    };
    assert_eq!(
        counts("tag"),
        json!([["Cafe", first + second], ["Flagship", first]])
    );
    assert_eq!(counts("state"), json!([["OR", first], ["WA", second]]));
    regroup(&sandbox, &vendor, 7002, &[]);
    assert_eq!(counts("folder"), json!([[null, second], ["North", first]]));
}

#[test]
fn a_key_for_a_group_follows_it_and_learns_nothing_of_other_stores() {
    let (sandbox, vendor) = imported();
    let server = sandbox.serve_with_web();
    let api = sandbox.api(&server, "region --location tag:Flagship");
    let seen = || {
        let answer = api.ask("/v1/records/review");
        let rows = answer.body["data"].as_array().cloned().unwrap_or_default();
        stores_in(&rows).join(" ")
    };
    assert_eq!(seen(), "7001");
    assert_eq!(
        api.get("/v1/ratings?by=folder")["data"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let [others, nobodys] = ["South", "Nowhere"].map(|name| {
        let answer = api.ask(&format!("/v1/ratings?location=folder:{name}"));
        (answer.status, answer.body.to_string().replace(name, ""))
    });
    assert_eq!((others.0, &others.1), (404, &nobodys.1));

    regroup(&sandbox, &vendor, 7002, &["flagship"]);
    regroup(&sandbox, &vendor, 7001, &[]);
    eventually("the key to follow", || (seen() == "7002").then_some(()));
    regroup(&sandbox, &vendor, 7002, &[]);
    eventually("the key to open nothing", || {
        seen().is_empty().then_some(())
    });
}

#[test]
fn a_destination_for_a_group_follows_it_and_still_hears_of_erasures() {
    let ((sandbox, vendor), app) = (imported(), Receiver::start());
    let add = format!(
        "listings-mirror destination add app --url {} --data-dir mirror",
        app.url
    );
    for (selector, words) in [("tag:none", "the tag “none”"), ("7999", "the id 7999")] {
        let refusal = sandbox.refused(&format!("{add} --location {selector}"));
        assert_has(&refusal, &format!("no store has {words}"));
    }
    sandbox.script(&format!("{add} --kind review --location tag:Flagship"));
    let _server = sandbox.serve().caught_up();
    let (id, _) = vendor.add_review(1, "While it is in");
    sandbox.run("sync review --wait");
    assert_has(&app.await_taken(1)[0].1, "While it is in");

    regroup(&sandbox, &vendor, 7001, &[]);
    vendor.add_review(1, "Once it has left");
    sandbox.run("sync review --wait");
    sandbox.run(&format!("erase review {id} --yes"));
    assert_has(&app.await_taken(2)[1].1, r#""origin":"erasure""#);
    assert_eq!(app.bodies().len(), 2);
}

#[test]
fn a_new_stores_first_review_reaches_its_group_once_rest_has_shown_the_store() {
    let ((sandbox, vendor), app) = (imported(), Receiver::start());
    let url = &app.url;
    sandbox.run(&format!(
        "destination add app --type vendor --url {url} --event interaction --location tag:Flagship"
    ));
    let server = sandbox.serve_with_web().caught_up();
    let (region, owner) = ["region --location tag:Flagship", "owner"]
        .map(|key| sandbox.api(&server, key))
        .into();
    let mut readers = [(region, ""), (owner, "&location=tag:Flagship")].map(|(api, stores)| {
        let path = format!("/v1/changes?kind=review&limit=1{stores}&after=");
        let mut after = api.get("/v1/records/review")["changes_after"].take();
        // Gives the texts of the webhooks' changes since its last call, and its cursor's length.
        move || {
            let mut contents = Vec::new();
            loop {
                let mut page = api.get(&format!("{path}{}", after.as_str().unwrap()));
                let changes = page["data"].as_array().unwrap().iter();
                let heard = changes.filter(|change| change["origin"] == "webhook");
                contents.extend(heard.map(|change| change["after"]["content"].clone()));
                after = page["next"].take();
                if page["more"] == false {
                    return (contents, after.as_str().unwrap().len());
                }
            }
        }
    });
    let (_, length_with_nothing_held) = readers[0]();
    let follower = sandbox.spawn(
        "listings-mirror changes --follow --with-cursor --since 1d --origin webhook --kind review \
         --location tag:Flagship --format jsonl --data-dir mirror",
    );
    let perform = |action| vendor.simulator().perform(now(), action).unwrap();
    let mut reviews = Vec::new();
    for (tag, content, count) in [
        ("Flagship", "Of a new member", 2),
        ("Other", "Of an outsider", 1),
    ] {
        let name = content.into();
        let location = perform(Action::CreateLocation { name }).parse().unwrap();
        perform(Action::RegroupLocation {
            location,
            tags: vec![tag.into()],
            folder: None,
        });
        for _ in 0..count {
            perform(Action::AddReview {
                location,
                rating: 1,
                content: content.into(),
            });
            reviews.push(vendor.simulator().advance_to(now()).pop().unwrap().body);
        }
    }
    reviews.push(vendor.add_review(1, "Of an old member").1);
    let reviews = Vec::from_iter(reviews.into_iter().map(|it| String::from_utf8(it).unwrap()));
    sandbox.post(&server, &reviews);
    assert_has(&app.await_taken(1)[0].1, "Of an old member");
    sandbox.await_rows("changes --with-cursor --origin webhook --kind review", 4);
    let followed = |count| {
        eventually("the follower", || {
            Some(json_lines(&follower.stdout())).filter(|rows| rows.len() >= count)
        })
    };
    followed(1);
    let [(of_region, length), (of_owner, _)] = readers.each_mut().map(|read| read());
    assert_eq!([of_region, of_owner], [["Of an old member"]; 2]);
    assert_eq!(length, length_with_nothing_held);

    sandbox.run("sync location --wait");
    assert_has(&app.await_taken(3)[1].1, "Of a new member");
    let followed = followed(3);
    let contents = Vec::from_iter(followed.iter().map(|row| &row["after"]["content"]));
    let held = ["Of a new member"; 2];
    assert_eq!(contents, ["Of an old member", held[0], held[1]]);
    for read in &mut readers {
        assert_eq!(read().0, held);
        assert_eq!(read().0.len(), 0);
    }
    let cursor = followed[1]["cursor"].as_str().unwrap();
    let rest =
        format!("changes --after {cursor} --kind review --location tag:Flagship --origin webhook");
    assert_eq!(sandbox.rows(&rest)[..], followed[2..]);
    assert_eq!(app.bodies().len(), 3);
}

#[test]
fn a_mirror_runs_with_added_accounts_alone_each_with_its_own_zone_and_threshold() {
    let (mut sandbox, chat) = (Sandbox::new(), Receiver::start());
    sandbox.env.remove("LISTINGSAPI_WEBHOOK_SECRET");
    let server = sandbox.serve();
    sandbox.await_problem("signing secret");
    sandbox.script(&(add_without_key("cafe") + " --alert-max-rating 3"));
    sandbox.script(&(add_without_key("deli") + " --time-zone pacific/honolulu"));
    sandbox.await_health();
    for label in ["cafe", "deli"] {
        let url = &chat.url;
        sandbox.run(&format!(
            "destination add chat --type slack --url {url} --account {label}"
        ));
        let body = review(2, 3, "So-so").replace("T10:", "T05:");
        eventually("the account", || {
            sandbox
                .output(&send(&server, label, label, &body))
                .0
                .success()
                .then_some(())
        });
        sandbox.await_rows(&format!("changes --account {label}"), 1);
    }
    assert_has(&chat.await_taken(1)[0].1, "[cafe] ");
    let rows = sandbox.await_rows("report ratings --by day --all-accounts", 2);
    let days = Value::from_iter(
        rows.iter()
            .map(|row| json!([row["account"], row["period"]])),
    );
    assert_eq!(
        days,
        json!([["cafe", "2026-03-02"], ["deli", "2026-03-01"]])
    );
    assert_eq!(chat.bodies().len(), 1);
    assert_has(&sandbox.run("doctor"), "not in use");
    let middling = format!(
        "listings-mirror destination add middling --type slack --url {} --where 'rating>=3' --data-dir mirror",
        chat.url
    );
    sandbox.script(&format!("{middling} --account cafe"));
    let refusal = sandbox.refused(&format!("{middling} --account deli"));
    assert_has(&refusal, "alerts at 2 stars or fewer");

    sandbox.run("account remove cafe --purge --yes");
    sandbox.await_health();
}
