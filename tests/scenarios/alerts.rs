//! A person hears of each low review and broken connection, once.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use mirror_model::{Account, Alert, DAY, HOUR, Kind, MINUTE, Time};
use mirror_relay::{AlertEmail, AlertSettings, Answer, Network};
use mirror_testbed::{VirtualClock, relay_over};
use vendor_simulator::{Action, Config};

use crate::harness::actions::{edit_review, reply, review};
use crate::harness::{Scenario, account, only};

#[derive(Default)]
struct Inbox(Mutex<Vec<Alert>>);

#[async_trait]
impl AlertEmail for Inbox {
    async fn send_alert(&self, alert: &Alert) -> Answer {
        self.0.lock().unwrap().push(alert.clone());
        Answer::taken()
    }
}

/// Starts a relay, hands the feed the whole log again, as a stream may, and returns what the alert
/// email then gets.
async fn new_alerts_up_to(max_rating: u8, world: &Scenario) -> Vec<Alert> {
    let (inbox, store) = (Arc::new(Inbox::default()), &world.store.inner);
    let relay = relay_over(
        Account::default(),
        store.clone(),
        store.clone(),
        Arc::new(VirtualClock::starting_at(world.now())),
        Arc::new(Network::new(Some(inbox.clone()))),
    );
    let alerts = AlertSettings {
        max_rating,
        alert_email_since: Some(Time::MIN),
    };
    relay.start_with(alerts).await.unwrap();
    relay.feed().append(&world.log()).await.unwrap();
    relay.run_once(&mut world.now()).await.unwrap();
    inbox.0.lock().unwrap().clone()
}

async fn new_subjects(world: &Scenario) -> Vec<String> {
    let alerts = new_alerts_up_to(2, world).await;
    alerts.into_iter().map(|alert| alert.subject).collect()
}

const NONE: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn low_review_alerts_once_with_store_stars_text_and_link() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    world.perform(review(3, "Fair."));
    world.run_for(MINUTE).await;
    let (id, body) = world.intercept(review(2, "The croissant was stale."));
    world.apply(&body).await;
    world.run_for(MINUTE).await;

    let [alert] = &new_alerts_up_to(2, &world).await[..] else {
        panic!("not one alert")
    };
    let (store, record) = (
        world.record(Kind::Location, "7001"),
        world.record(Kind::Review, &id),
    );
    for part in [
        store.text("name").unwrap(),
        "★★☆☆☆",
        "The croissant was stale.",
        record.text("permalink").unwrap(),
    ] {
        assert!(alert.body.contains(part), "{part} is not in {}", alert.body);
    }

    world.apply(&body).await;
    world.perform(reply(&id, "Sorry."));
    world.perform(edit_review(&id, 1, "Very stale."));
    world.run_for(DAY + HOUR).await;
    assert_eq!(new_subjects(&world).await, NONE);
}

#[tokio::test(start_paused = true)]
async fn low_review_alerts_when_its_webhook_is_lost_and_not_again_if_it_turns_up() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let (_, lost) = world.intercept(review(1, "Burnt."));
    world.run_for(MINUTE * 15).await;
    assert_eq!(new_subjects(&world).await.len(), 1);

    world.apply(&lost).await;
    world.run_for(MINUTE * 5).await;
    assert_eq!(new_subjects(&world).await, NONE);
}

#[tokio::test(start_paused = true)]
async fn review_edited_down_alerts_at_the_chosen_threshold() {
    let edited_down = async || {
        let world = Scenario::backfilled(account(), only("reviews")).await;
        let id = world.perform(review(5, "Lovely."));
        world.run_for(MINUTE * 2).await;
        world.perform(edit_review(&id, 3, "Less lovely."));
        world.run_for(MINUTE * 2).await;
        world
    };

    assert_eq!(new_subjects(&edited_down().await).await, NONE);
    let [alert] = &new_alerts_up_to(3, &edited_down().await).await[..] else {
        panic!("not one alert")
    };
    assert!(alert.subject.starts_with("Review edited down to 3"));
}

#[tokio::test(start_paused = true)]
async fn first_import_alerts_for_a_broken_connection_and_for_no_old_review() {
    let world = Scenario::new(
        Config {
            reviews_per_location: 30,
            ..account()
        },
        only("reviews,connections,social"),
    );
    world.perform_unannounced(Action::ExpireCredentials {
        account: world.google_account(),
    });
    let channel = world
        .simulator()
        .ids(vendor_simulator::Kind::SocialChannel)
        .remove(0);
    world.perform_unannounced(Action::DisconnectChannel { channel });
    world.backfill().await;

    assert!(
        world
            .records()
            .iter()
            .any(|record| record.state.get("rating") == Some(&1.into()))
    );
    assert_eq!(
        new_subjects(&world).await,
        ["Your Google connection needs re-authorizing"]
    );
}

#[tokio::test(start_paused = true)]
async fn connection_alerts_once_each_time_that_it_breaks() {
    let world = Scenario::backfilled(account(), only("connections")).await;
    let account = world.google_account();
    let invalidate = Action::InvalidateCredentials {
        account: account.clone(),
    };
    world.perform(invalidate.clone());
    world.run_for(HOUR * 2).await;
    assert_eq!(world.status().await.deliveries.applied, 2);
    assert_eq!(new_subjects(&world).await.len(), 1);

    world.perform(Action::Reauthorize { account });
    world.run_for(HOUR).await;
    assert_eq!(new_subjects(&world).await, NONE);

    world.perform_unannounced(invalidate);
    world.run_for(HOUR).await;
    assert_eq!(new_subjects(&world).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn lost_channel_alerts_and_one_removed_on_purpose_does_not() {
    for is_hidden in [false, true] {
        let mut account = account();
        account.readings.lists_hide_archived_channels = is_hidden;
        let world = Scenario::backfilled(account, only("social")).await;
        let mut channels = world.ids(Kind::SocialChannel);
        let mut next = || channels.pop().unwrap();

        world.perform(Action::DisconnectChannel { channel: next() });
        world.run_for(HOUR * 2).await;
        assert_eq!(new_subjects(&world).await, NONE);

        world.perform(Action::LoseChannel { channel: next() });
        world.run_for(MINUTE * 3).await;
        assert_eq!(new_subjects(&world).await.len(), 1);

        world.perform_unannounced(Action::LoseChannel { channel: next() });
        world.run_for(HOUR * 2).await;
        assert_eq!(new_subjects(&world).await.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn archiving_a_brand_sends_no_alert_for_its_channels() {
    let world = Scenario::backfilled(account(), only("social")).await;
    world.perform(Action::ArchiveBrand {
        brand: world.ids(Kind::Brand).remove(0),
    });
    world.run_for(HOUR * 2).await;

    world.assert_equals_the_vendor().await;
    assert_eq!(new_subjects(&world).await, NONE);
}
