//! Plays random sequences of what operators do on a real directory, and checks promises 1, 10, 13
//! and 14 after each step. `SEQUENCE_SEEDS=100..200` plays others than the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use fastrand::Rng;

use crate::receiver::Receiver;
use crate::support::*;

const STEPS: usize = 30;
const LABELS: [&str; 2] = ["default", "cafe"];

/// One life of an account, as it ought to be.
#[derive(Clone, Default)]
struct Life {
    number: u32,
    /// Each acknowledged review's number and location. Both accounts use the same few numbers.
    reviews: BTreeMap<u32, u32>,
    next_review: u32,
    purged_locations: BTreeSet<u32>,
    destinations: BTreeSet<String>,
    keys: BTreeSet<String>,
}

impl Life {
    /// A text that is in one review of one life, and in nothing else.
    fn mark(&self, review: u32) -> String {
        format!("Zq{}x{review}qz", self.number)
    }
}

struct Play {
    sandbox: Sandbox,
    random: Rng,
    server: Option<Running>,
    receiver: Receiver,
    lives: BTreeMap<&'static str, Life>,
    backed_up: Option<BTreeMap<&'static str, Life>>,
    /// The marks of erased and purged reviews, and the names of removed destinations.
    removed: BTreeSet<String>,
    /// Which life each destination belongs to.
    owners: BTreeMap<String, u32>,
    counter: u32,
}

fn names(sandbox: &Sandbox, words: &str) -> BTreeSet<String> {
    let rows = sandbox.rows(words).into_iter();
    rows.map(|row| row["name"].as_str().unwrap().to_owned())
        .collect()
}

/// The marks in a text, each with the number of its life.
fn marks_in(text: &str) -> Vec<(String, u32)> {
    let marks = text.split("Zq").skip(1).filter_map(|rest| {
        let (mark, _) = rest.split_once("qz")?;
        Some((format!("Zq{mark}qz"), mark.split_once('x')?.0.parse().ok()?))
    });
    marks.collect()
}

impl Play {
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("sql")).unwrap();
        sandbox.script("listings-mirror secret set --data-dir stranger");
        Self {
            server: Some(sandbox.serve()),
            sandbox,
            random: Rng::with_seed(seed),
            receiver: Receiver::start(),
            lives: [("default", Life::default())].into(),
            backed_up: None,
            removed: BTreeSet::new(),
            owners: BTreeMap::new(),
            counter: 0,
        }
    }

    fn step(&mut self) {
        let label = LABELS[self.random.usize(..LABELS.len())];
        self.counter += 1;
        let choice = self.random.u32(..20);
        println!("step {}: choice {choice} for {label}", self.counter);
        match choice {
            _ if !self.lives.contains_key(label) => self.add_account(label),
            0..=4 => self.send_webhook(label),
            5 | 6 => self.erase(label),
            7 => self.purge_location(label),
            8 => self.purge_account(),
            9 | 10 => self.add_destination_and_key(label),
            11 => self.remove_destination_and_key(label),
            12 | 13 => self.back_up(),
            14 | 15 => self.restore(false),
            16 | 17 => self.restore(true),
            18 => self.export(),
            _ => {
                self.send_webhook(label);
                self.server = None;
                self.server = Some(self.sandbox.serve());
            }
        }
    }

    fn run(&self, label: &str, words: &str) -> String {
        self.sandbox.run(&format!("{words} --account {label}"))
    }

    fn add_account(&mut self, label: &'static str) {
        let number = self.counter;
        self.sandbox.script(&format!("LISTINGSAPI_WEBHOOK_SECRET=of-{number} listings-mirror account add {label} --data-dir mirror"));
        self.lives.insert(
            label,
            Life {
                number,
                ..Life::default()
            },
        );
    }

    fn purge_account(&mut self) {
        if let Some(life) = self.lives.remove("cafe") {
            self.sandbox.run("account remove cafe --purge --yes");
            self.removed
                .extend((0..life.next_review).map(|review| life.mark(review)));
            // They have just been told of the purge, and get nothing after that.
            self.check_messages();
            self.removed.extend(life.destinations);
        }
    }

    fn send_webhook(&mut self, label: &str) {
        let life = self.lives.get_mut(label).unwrap();
        let (number, location) = (life.next_review, self.random.u32(7001..7005));
        life.next_review += 1;
        let body = review(number, 3, &life.mark(number)).replace("7001", &location.to_string());
        let secret = if label == "default" {
            SECRET.into()
        } else {
            format!("of-{}", life.number)
        };
        let url = self.server.as_ref().unwrap().url();
        self.sandbox.script(&format!(
            "printf %s '{body}' | LISTINGSAPI_WEBHOOK_SECRET={secret} listings-mirror send - --url {url} --account {label}"
        ));
        if !life.purged_locations.contains(&location) {
            life.reviews.insert(number, location);
        }
    }

    fn erase(&mut self, label: &str) {
        let life = &self.lives[label];
        if let Some(&number) = self.random.choice(life.reviews.keys()) {
            self.run(label, &format!("erase review {} --yes", review_id(number)));
            self.removed.insert(life.mark(number));
        }
    }

    fn purge_location(&mut self, label: &str) {
        let Some(&location) = self.random.choice(self.lives[label].reviews.values()) else {
            return;
        };
        self.run(label, &format!("purge location {location} --yes"));
        let life = self.lives.get_mut(label).unwrap();
        life.purged_locations.insert(location);
        for (number, _) in Vec::from_iter(life.reviews.extract_if(.., |_, at| *at == location)) {
            self.removed.insert(life.mark(number));
        }
    }

    fn add_destination_and_key(&mut self, label: &str) {
        let (name, url) = (format!("n{}", self.counter), &self.receiver.url);
        let its_type = ["changes", "vendor"][self.random.usize(..2)];
        self.run(label, &format!("destination add {name} --type {its_type} --since 1d --url {url} --header 'X-To: {name}'"));
        self.run(label, &format!("key create {name}"));
        let life = self.lives.get_mut(label).unwrap();
        self.owners.insert(name.clone(), life.number);
        life.destinations.insert(name.clone());
        life.keys.insert(name);
    }

    fn remove_destination_and_key(&mut self, label: &str) {
        if let Some(name) = self.random.choice(&self.lives[label].destinations).cloned() {
            self.run(label, &format!("destination remove {name}"));
            self.run(label, &format!("key revoke {name}"));
            let life = self.lives.get_mut(label).unwrap();
            life.destinations.remove(&name);
            life.keys.remove(&name);
            self.removed.insert(name);
        }
    }

    fn back_up(&mut self) {
        self.sandbox.run("backup b.zip");
        self.backed_up = Some(self.lives.clone());

        let backup = fs::read(self.sandbox.path("b.zip")).unwrap();
        self.sandbox
            .refused("listings-mirror backup b.zip --data-dir stranger");
        assert_eq!(
            fs::read(self.sandbox.path("b.zip")).unwrap(),
            backup,
            "promise 14"
        );
    }

    fn restore(&mut self, loses_tables: bool) {
        let Some(backed_up) = &self.backed_up else {
            return self.back_up();
        };
        self.server = None;
        if loses_tables {
            self.sandbox.script("rm mirror/tables.sqlite*");
            // What was added since is lost with them. What was removed stays removed.
            for (label, life) in &mut self.lives {
                let then = backed_up
                    .get(label)
                    .filter(|then| then.number == life.number);
                let then = then.cloned().unwrap_or_default();
                life.reviews
                    .retain(|number, _| then.reviews.contains_key(number));
                life.destinations
                    .retain(|name| then.destinations.contains(name));
                life.keys.retain(|name| then.keys.contains(name));
            }
        }
        self.sandbox.run("restore b.zip");
        self.server = Some(self.sandbox.serve());
    }

    fn export(&mut self) {
        self.sandbox
            .run("export --all-accounts --to sqlite:sql/copy.sqlite");
        let removed = Vec::from_iter(self.removed.iter().filter(|it| it.starts_with("Zq")));
        assert_eq!(
            self.sandbox.files_holding("sql", &removed),
            [""; 0],
            "promise 13"
        );

        let count = || -> usize {
            let copy = rusqlite::Connection::open(self.sandbox.path("sql/copy.sqlite")).unwrap();
            copy.query_row("SELECT count(*) FROM review", [], |row| row.get(0))
                .unwrap()
        };
        let expected: usize = self.lives.values().map(|life| life.reviews.len()).sum();
        assert_eq!(count(), expected);
        let _ = self
            .sandbox
            .shell("listings-mirror export --to sqlite:sql/copy.sqlite --data-dir stranger")
            .output();
        assert_eq!(count(), expected, "promise 14");
    }

    fn check(&mut self) {
        for (label, life) in &self.lives {
            let expected =
                BTreeSet::from_iter(life.reviews.keys().map(|number| review_id(*number)));
            let listed = eventually("promise 1: every acknowledged review, and no other", || {
                let rows = self.sandbox.rows(&format!("list review --account {label}"));
                let ids = BTreeSet::from_iter(
                    rows.iter()
                        .map(|row| row["id"].as_str().unwrap().to_owned()),
                );
                (ids == expected).then(|| serde_json::to_string(&rows).unwrap())
            });
            let kept = life.reviews.keys().map(|number| life.mark(*number));
            let kept = BTreeSet::from_iter(kept.filter(|mark| !self.removed.contains(mark)));
            let found = BTreeSet::from_iter(marks_in(&listed).into_iter().map(|(mark, _)| mark));
            assert_eq!(found, kept, "promises 1, 10 and 13, in {label}");

            assert_eq!(
                names(&self.sandbox, &format!("key list --account {label}")),
                life.keys,
                "promise 13"
            );
            let destinations = eventually("the destinations to catch up", || {
                let is_numbered = self.sandbox.database("tables").query_row(
                    "SELECT count(*) FROM _stream_records",
                    [],
                    |row| row.get(0),
                ) == Ok(0);
                let rows = self
                    .sandbox
                    .rows(&format!("destination list --account {label}"));
                (is_numbered && rows.iter().all(|row| row["waiting"] == 0)).then_some(rows)
            });
            let destinations = destinations
                .iter()
                .map(|row| row["name"].as_str().unwrap().to_owned());
            assert_eq!(
                BTreeSet::from_iter(destinations),
                life.destinations,
                "promise 13"
            );
        }
        self.check_messages();
        let removed = Vec::from_iter(self.removed.iter().filter(|it| it.starts_with("Zq")));
        assert_eq!(
            self.sandbox.files_holding("mirror", &removed),
            [""; 0],
            "promise 13"
        );
    }

    /// Every step waits for the destinations, so these were all sent since the last one began.
    fn check_messages(&self) {
        for (headers, body) in self.receiver.taken.lock().unwrap().drain(..) {
            let to = headers["x-to"].to_str().unwrap();
            assert!(
                !self.removed.contains(to),
                "promise 13: {to} was sent {body}"
            );
            for (mark, life) in marks_in(&body) {
                assert_eq!(life, self.owners[to], "promise 10: {to} was sent {body}");
                assert!(
                    !self.removed.contains(&mark),
                    "promise 13: {to} was sent {body}"
                );
            }
        }
    }
}

fn play(seed: u64) {
    println!("seed {seed}");
    let mut play = Play::new(seed);
    for _ in 0..STEPS {
        play.step();
        play.check();
    }
    play.export();
}

#[test]
fn no_sequence_loses_leaks_or_brings_back_anything() {
    let seeds = std::env::var("SEQUENCE_SEEDS").unwrap_or("1..4".into());
    let (first, end) = seeds
        .split_once("..")
        .expect("SEQUENCE_SEEDS is a range, as in 100..200");
    (first.parse().unwrap()..end.parse().unwrap()).for_each(play);
}
