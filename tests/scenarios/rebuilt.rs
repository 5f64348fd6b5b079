//! Rebuilt events, against the webhooks that were lost.
//!
//! A twin simulator with the same seed loses nothing, and so gives the originals.

use mirror_model::{DAY, Form, HOUR, Kind, MINUTE, RebuiltEvent, Time, event_names};
use mirror_pipeline::{Settings, SyncScope, load_related};
use serde_json::{Value, json};
use vendor_simulator::{
    Action, Archiving, Config, Faults, InteractionLocationId, Network, Plan, Platform, Readings,
    Simulator, Social, SocialStatus, SyncStatus, Verification, schema_faults,
};

use crate::harness::actions::{edit_review, post, reply, review, set_phone, submit};
use crate::harness::{Scenario, account, only};

/// What an original may have and its rebuilt event lack. See `docs/records.md#rebuilt-events`.
const MAY_BE_LEFT_OUT: &[(&str, &[&str])] = &[
    ("listing.submission", &["error_message"]),
    ("profile.", &["source", "changed_fields"]),
    ("connection.", &["reason"]),
    ("interaction.", &["interaction_request_id"]),
    (
        "local_post.",
        &["post_item_id", "post_external_id", "rejection_reason"],
    ),
    ("local_post.deleted", &["published_url"]),
    (
        "social_post.",
        &["vendor_post_id", "rejection_reason", "archived_at"],
    ),
    ("social_connection.", &["reason"]),
    (
        "review_analytics.",
        &["average_rating", "previous_average_rating"],
    ),
];

/// A mirror that gets no webhooks, and the twin that says what they were.
struct Twins {
    world: Scenario,
    twin: Simulator,
    changes_seen: usize,
    account_id: Option<u64>,
    compared: Vec<Value>,
}

impl Twins {
    async fn new(config: Config, settings: Settings) -> Self {
        let faults = Faults {
            drop: 1.0,
            ..Faults::default()
        };
        let lossy = Config {
            faults,
            ..config.clone()
        };
        let world = Scenario::backfilled(lossy, settings).await;
        Self {
            changes_seen: world.changes().len(),
            world,
            twin: Simulator::new(config),
            account_id: None,
            compared: Vec::new(),
        }
    }

    fn perform(&mut self, action: Action) -> String {
        let id = self.twin.perform(self.world.now().millis(), action.clone());
        assert_eq!(self.world.perform(action), *id.as_ref().unwrap());
        id.unwrap()
    }

    /// Lets the mirror find what it missed. Returns the originals and the rebuilt events.
    async fn catch_up(&mut self) -> (Vec<Value>, Vec<Value>) {
        self.world.run_for(MINUTE * 2).await;
        self.world.sync(SyncScope::Everything).await;
        let webhooks = self.twin.advance_to(self.world.now().millis());
        let originals: Vec<Value> = (webhooks.iter())
            .map(|webhook| serde_json::from_slice(&webhook.body).unwrap())
            .collect();
        let named = originals
            .iter()
            .find_map(|event| event["account_id"].as_u64());
        self.account_id = self.account_id.or(named);

        let changes = self.world.changes().split_off(self.changes_seen);
        self.changes_seen += changes.len();
        let form = Form {
            account_id: self.account_id,
            omit_unknown: true,
            ..Form::default()
        };
        let mut rebuilt = Vec::new();
        for change in changes {
            let wanted = RebuiltEvent::related(&change);
            let related = load_related(&*self.world.store, &wanted).await.unwrap();
            for event in RebuiltEvent::for_change(&change, form, &related) {
                rebuilt.push(serde_json::from_str(&event.body).unwrap());
            }
            let whole = Form {
                omit_unknown: false,
                ..form
            };
            RebuiltEvent::for_change(&change, whole, &related)
                .iter()
                .for_each(assert_valid);
        }
        (originals, rebuilt)
    }

    /// Checks that the rebuilt events are the originals, one for one and field by field.
    async fn check(&mut self) {
        let (originals, mut rebuilt) = self.catch_up().await;
        for mut original in originals {
            assert_eq!(schema_faults(&original), [""; 0], "{original}");
            // REST shows a removed channel just as it shows a lost one.
            if original["event"] == "social_connection.disconnected" {
                original["event"] = "social_connection.archived".into();
            }
            let gaps = gaps_of(original["event"].as_str().unwrap());
            let Some(index) = rebuilt
                .iter()
                .position(|event| agrees(&original, event, &gaps))
            else {
                let seed = self.twin.config().seed;
                panic!("seed {seed}: {original} is not among {:#}", json!(rebuilt));
            };
            self.compared.push(rebuilt.remove(index));
        }
        assert!(rebuilt.is_empty(), "never owed: {:#}", json!(rebuilt));
    }

    async fn step(&mut self, action: Action) -> String {
        let id = self.perform(action);
        self.check().await;
        id
    }
}

/// It passes the vendor's schema, unless it says that it lacks a post's item id.
fn assert_valid(event: &RebuiltEvent) {
    let mut body: Value = serde_json::from_str(&event.body).unwrap();
    if event.missing == ["data.post_item_id"] {
        body["data"]["post_item_id"] = 1.into();
    }
    assert_eq!(schema_faults(&body), [""; 0], "{body}");
}

#[test]
fn the_samples_and_the_test_events_pass_the_schemas() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../events");
    for name in event_names() {
        let sample = std::fs::read(folder.join(format!("webhooks/{name}.json"))).unwrap();
        let mut sample: Value = serde_json::from_slice(&sample).unwrap();
        assert_eq!(schema_faults(&sample), [""; 0], "{name}");
        sample["data"].take();
        assert!(!schema_faults(&sample).is_empty(), "{name} has no schema");
    }
    let form = Form {
        account_id: Some(1),
        ..Form::default()
    };
    let samples = RebuiltEvent::samples(form, Time::from_millis(0));
    samples.iter().for_each(assert_valid);
    let never = event_names().filter(|name| samples.iter().all(|it| it.name != *name));
    assert_eq!(Vec::from_iter(never), ["social_connection.disconnected"]);
}

fn gaps_of(event: &str) -> Vec<&'static str> {
    let of_event = MAY_BE_LEFT_OUT
        .iter()
        .filter(|(prefix, _)| event.starts_with(prefix));
    of_event.flat_map(|(_, fields)| *fields).copied().collect()
}

fn agrees(original: &Value, rebuilt: &Value, gaps: &[&str]) -> bool {
    match (original, rebuilt) {
        (Value::Object(sent), Value::Object(copy)) => {
            let has_member =
                |(name, value): (&String, &Value)| match (name.as_str(), copy.get(name)) {
                    // Both are the time of sending.
                    ("timestamp", Some(Value::String(at))) => {
                        at.len() == value.as_str().unwrap().len()
                    }
                    (_, Some(copied)) => agrees(value, copied, gaps),
                    ("title" | "author_avatar", None) => value.is_null(),
                    ("is_reconnect", None) => value == false,
                    (name, None) => gaps.contains(&name),
                };
            // The vendor seldom sends a post's link, which REST always has.
            let is_owed = |name: &String| sent.contains_key(name) || name == "published_url";
            sent.iter().all(has_member) && copy.keys().all(is_owed)
        }
        (Value::Array(sent), Value::Array(copy)) => {
            let is_copied = |item| copy.iter().any(|copied| agrees(item, copied, gaps));
            sent.len() == copy.len() && sent.iter().all(is_copied)
        }
        _ => original == rebuilt,
    }
}

/// Any side of each open question about REST, with webhooks as the vendor documents them.
fn config(seed: u64) -> Config {
    Config {
        seed,
        plan: Plan::per_minute(1000),
        readings: Readings {
            ten_point_webhook_ratings: false,
            synup_webhook_spellings: false,
            interaction_location_id: InteractionLocationId::String,
            social: Social::Enabled,
            // Under the other readings of these, REST cannot tell whether an event was owed.
            archiving: [Archiving::Immediate, Archiving::ScheduledAndAnnounced][seed as usize % 2],
            site_stats_cover_first_location_only: false,
            ..Readings::random(seed)
        },
        ..account()
    }
}

async fn lose_location_events(twins: &mut Twins) {
    let name = "Crêperie Élysée".to_owned();
    let location = twins
        .step(Action::CreateLocation { name })
        .await
        .parse()
        .unwrap();
    twins.step(set_phone("2025550199")).await;
    for status in [
        Verification::UnderReview,
        Verification::Verified,
        Verification::Suspended,
        Verification::ErrorWhileFetching,
        Verification::Duplicate,
    ] {
        twins
            .step(Action::SetVerification { location, status })
            .await;
    }
    twins.step(Action::ArchiveLocation { location }).await;
    twins.perform(submit(SyncStatus::InProgress));
    twins.catch_up().await;
    twins.step(submit(SyncStatus::Failed)).await;
    twins.step(submit(SyncStatus::Synced)).await;
}

async fn lose_connection_events(twins: &mut Twins) {
    let (location, platform) = (7001, Platform::Google);
    let account = twins.world.google_account();
    twins.step(Action::InvalidateCredentials { account }).await;
    twins.step(Action::Unlink { location, platform }).await;
    let account = twins.step(Action::ConnectAccount { platform }).await;
    twins.step(Action::Link { location, account }).await;
    twins
        .step(Action::LoseListingAccess { location, platform })
        .await;
}

async fn lose_review_and_post_events(twins: &mut Twins) {
    let review = twins.step(review(2, "Crème \"tournée\"\n🥐")).await;
    twins.step(edit_review(&review, 4, "Better.")).await;
    let reply = twins.step(reply(&review, "Thank you.")).await;
    let (id, content) = (reply.clone(), "Thanks!".into());
    twins.step(Action::EditReply { reply: id, content }).await;
    twins.step(Action::ArchiveReply { reply }).await;
    twins.step(Action::DeleteReview { review }).await;

    let id = twins.step(post(&[7001, 7002])).await.parse().unwrap();
    twins
        .step(Action::PublishPost {
            post: id,
            location: 7001,
        })
        .await;
    twins
        .step(Action::RejectPost {
            post: id,
            location: 7002,
        })
        .await;
    twins.step(Action::DeletePost { post: id }).await;
    // Two stages that were both lost.
    let id = twins.perform(post(&[7001])).parse().unwrap();
    twins
        .step(Action::PublishPost {
            post: id,
            location: 7001,
        })
        .await;
}

async fn lose_social_events(twins: &mut Twins) {
    let brand = twins
        .step(Action::CreateBrand {
            name: "Rye & Co".into(),
        })
        .await;
    let connect = |network| Action::ConnectChannel {
        brand: brand.clone(),
        network,
    };
    let channel = twins.step(connect(Network::Facebook)).await;
    let others = [Network::Instagram, Network::Linkedin, Network::Twitter];
    twins
        .step(connect(others[twins.twin.config().seed as usize % 3]))
        .await;

    let create = |status| Action::CreateSocialPost {
        brand: brand.clone(),
        content: "Rye is back.".into(),
        status,
    };
    for failures in 0..3 {
        let post = twins.step(create(SocialStatus::Scheduled)).await;
        twins
            .step(Action::PublishSocialPost { post, failures })
            .await;
    }
    let post = twins.step(create(SocialStatus::Pending)).await;
    twins
        .step(Action::RejectSocialPost { post: post.clone() })
        .await;
    twins.step(Action::ArchiveSocialPost { post }).await;

    twins
        .step(Action::LoseChannel {
            channel: channel.clone(),
        })
        .await;
    twins
        .step(Action::ReconnectChannel {
            channel: channel.clone(),
        })
        .await;
    twins.step(Action::DisconnectChannel { channel }).await;
}

/// The account starts on a Sunday, so the first night brings both kinds of snapshot. The mirror
/// gives an average only once it has seen that the overview's rating is the period's own.
async fn lose_snapshots(twins: &mut Twins) {
    for rating in 1..=3 {
        twins.step(review(5, "Lovely.")).await;
        twins.step(review(rating, "Dry.")).await;
        twins.world.run_for(DAY).await;
        twins.check().await;
    }
}

#[tokio::test(start_paused = true)]
async fn every_lost_webhook_is_rebuilt_as_it_was_sent_but_for_the_documented_gaps() {
    let mut compared = Vec::new();
    for seed in 1..=12 {
        let mut twins = Twins::new(
            config(seed),
            only("listings,connections,reviews,local_posts,social"),
        )
        .await;
        lose_location_events(&mut twins).await;
        lose_connection_events(&mut twins).await;
        lose_review_and_post_events(&mut twins).await;
        lose_social_events(&mut twins).await;
        compared.extend(twins.compared);
    }
    for seed in 1..=4 {
        let mut twins = Twins::new(config(seed), only("reviews,review_stats")).await;
        lose_snapshots(&mut twins).await;
        compared.extend(twins.compared);
    }
    let never: Vec<_> = event_names()
        .filter(|name| !compared.iter().any(|event| event["event"] == *name))
        .collect();
    assert_eq!(never, ["social_connection.disconnected"]);
    for field in ["average_rating", "previous_average_rating"] {
        let is_rated = |event: &Value| event["data"][field].as_f64() > Some(0.0);
        assert!(compared.iter().any(is_rated), "no {field} was compared");
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_rebuilt_for_an_import_or_for_a_webhook_that_came() {
    let world = Scenario::backfilled(account(), Settings::default()).await;
    world.perform(review(1, "Burnt."));
    world.perform(set_phone("2025550199"));
    world.run_for(HOUR * 2).await;
    for change in world.changes() {
        assert_eq!(RebuiltEvent::for_change(&change, Form::default(), &[]), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_keeps_the_item_id_that_an_earlier_webhook_gave() {
    let world = Scenario::backfilled(account(), only("local_posts")).await;
    let id = world.perform(post(&[7001])).parse().unwrap();
    world.run_for(MINUTE * 5).await;
    let (_, lost) = world.intercept(Action::RejectPost {
        post: id,
        location: 7001,
    });
    world.run_for(HOUR * 2).await;

    let change = world
        .changes_of(Kind::LocalPost, &format!("{id}:7001"))
        .pop()
        .unwrap();
    let related = load_related(&*world.store, &RebuiltEvent::related(&change)).await;
    let rebuilt = RebuiltEvent::for_change(&change, Form::default(), &related.unwrap());
    let rebuilt: Value = serde_json::from_str(&rebuilt[0].body).unwrap();
    let lost: Value = serde_json::from_slice(&lost).unwrap();
    assert!(lost["data"]["post_item_id"].is_u64());
    assert_eq!(
        rebuilt["data"]["post_item_id"],
        lost["data"]["post_item_id"]
    );
    assert_eq!(rebuilt.get("account_id"), None);
}

#[tokio::test(start_paused = true)]
async fn lost_access_is_not_pinned_on_one_of_several_stores() {
    let mut twins = Twins::new(account(), only("connections")).await;
    let (location, platform) = (7001, Platform::Google);
    twins.perform(Action::LoseListingAccess { location, platform });
    let (originals, rebuilt) = twins.catch_up().await;
    assert_eq!((originals.len(), rebuilt.len()), (1, 0));
}
