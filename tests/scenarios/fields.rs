//! The mirror shows what the customer sees.

use mirror_model::{HOUR, Kind, MINUTE, Origin};
use mirror_pipeline::SyncScope;
use vendor_simulator::{Action, Archiving, Config, LocationEdit, Platform, PostType};

use crate::harness::actions::{post, review};
use crate::harness::{Scenario, account, only};

#[tokio::test(start_paused = true)]
async fn edit_of_any_field_of_a_location_is_a_change_even_where_the_list_lacks_the_field() {
    for origin in [Origin::Webhook, Origin::Recovered] {
        let mut account = account();
        account.readings.location_list_is_abridged = true;
        let world = Scenario::backfilled(account, only("locations")).await;
        assert!(
            world
                .changes()
                .iter()
                .all(|change| change.origin == Origin::Backfill)
        );
        for (field, edit) in [
            ("more_hours", LocationEdit::MoreHours(true)),
            (
                "additional_phones",
                LocationEdit::AdditionalPhones(vec!["2025550111".into()]),
            ),
            (
                "additional_category_ids",
                LocationEdit::AdditionalCategories(vec![9]),
            ),
            ("tagline", LocationEdit::Tagline(Some("Warm".into()))),
            ("service_area", LocationEdit::ServiceArea(true)),
            (
                "place_action_links",
                LocationEdit::OrderLink(Some("https://order.example.com".into())),
            ),
        ] {
            let action = Action::EditLocation {
                location: 7001,
                edit,
            };
            match origin {
                Origin::Webhook => world.perform(action),
                _ => world.perform_unannounced(action),
            };
            world.run_for(HOUR + MINUTE * 2).await;
            let change = world.changes().pop().unwrap();
            assert_eq!(
                (change.changed, change.origin),
                (vec![field.to_owned()], origin)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn fields_that_an_upgrade_fills_are_backfill() {
    let world = Scenario::backfilled(account(), Default::default()).await;
    let added = [
        "tagline",
        "more_hours",
        "last_update",
        "media",
        "publish_details",
        "responded_by",
    ];
    for mut record in world.records() {
        record
            .state
            .retain(|name, _| !added.contains(&name.as_str()));
        (record.tracking.added_fields_shown, record.revision) = (0, record.revision + 1);
        let write = mirror_model::rules::Write {
            record,
            change: None,
        };
        let _ = world.mirror.store().write(&write).await.unwrap();
    }
    let earlier = world.changes().len();
    world.sync(SyncScope::Everything).await;

    world.assert_equals_the_vendor().await;
    let changes = &world.changes()[earlier..];
    assert!(
        changes.len() > 10
            && changes
                .iter()
                .all(|change| change.origin == Origin::Backfill)
    );
}

#[tokio::test(start_paused = true)]
async fn each_connection_shows_its_trouble_until_that_ends() {
    let world = Scenario::backfilled(
        Config {
            locations: 5,
            ..account()
        },
        only("connections"),
    )
    .await;
    let statuses = || {
        let of = |location| {
            world
                .record(Kind::Connection, &format!("{location}:google"))
                .state["status"]
                .clone()
        };
        Vec::from_iter((7001..=7005).map(of))
    };
    let account = world.google_account();
    let reauthorize = || {
        world.perform(Action::Reauthorize {
            account: account.clone(),
        })
    };

    world.perform(Action::InvalidateCredentials {
        account: account.clone(),
    });
    world.run_for(MINUTE * 3).await;
    assert_eq!(statuses(), ["reauth_required"; 5]);
    reauthorize();
    world.run_for(HOUR).await;
    assert_eq!(statuses(), ["connected"; 5]);

    world.perform(Action::LoseListingAccess {
        location: 7005,
        platform: Platform::Google,
    });
    for wait in [MINUTE * 3, HOUR * 25] {
        world.run_for(wait).await;
        assert_eq!(statuses()[3..], ["connected", "listing_inaccessible"]);
    }
    reauthorize();
    world.run_for(HOUR).await;
    assert_eq!(statuses(), ["connected"; 5]);

    // No webhook tells of this one.
    world.perform(Action::ExpireCredentials {
        account: account.clone(),
    });
    world.run_for(HOUR).await;
    assert_eq!(statuses(), ["reauth_required"; 5]);
    assert_eq!(world.status().await.loss.recovered, 5);
}

#[tokio::test(start_paused = true)]
async fn trouble_of_a_connection_ends_with_its_account_even_at_an_archived_location() {
    for is_announced in [true, false] {
        let mut config = account();
        config.readings.archiving = Archiving::Immediate;
        config.readings.lists_hide_disconnected_accounts = true;
        config.readings.disconnected_account_is_not_found = true;
        let world = Scenario::backfilled(config, only("connections")).await;
        let account = world.google_account();
        world.perform(Action::InvalidateCredentials {
            account: account.clone(),
        });
        world.perform(Action::ArchiveLocation { location: 7002 });
        world.run_for(HOUR * 50).await;
        let status = |id| world.record(Kind::Connection, id).state["status"].clone();
        assert_eq!(status("7002:google"), "reauth_required");

        let disconnect = Action::DisconnectAccount { account };
        match is_announced {
            true => world.perform(disconnect),
            false => world.perform_unannounced(disconnect),
        };
        world.run_for(HOUR + MINUTE * 5).await;

        assert_eq!(status("7001:google"), "disconnected");
        assert_eq!(status("7002:google"), "connected");
    }
}

#[tokio::test(start_paused = true)]
async fn average_from_the_overview_is_the_periods_or_is_left_out() {
    for is_all_time in [false, true] {
        let mut account = Config {
            reviews_per_location: 100,
            ..account()
        };
        account.readings.overview_rating_is_all_time = is_all_time;
        account.readings.review_timeline = vendor_simulator::ReviewTimeline::NotFound;
        let world = Scenario::backfilled(account, only("review_stats")).await;

        world.assert_equals_the_vendor().await;
        let has_average = |record: &mirror_model::Record| {
            record.state.get("average_rating").is_some_and(|it| it != 0)
        };
        assert_eq!(world.records().iter().any(has_average), !is_all_time);
    }
}

#[tokio::test(start_paused = true)]
async fn review_read_by_id_stays_at_its_location() {
    let world = Scenario::backfilled(account(), only("reviews")).await;
    let id = world.perform(review(4, "Fine."));
    world.run_for(MINUTE * 2).await;
    let (_, webhook) = world.intercept(crate::harness::actions::reply(&id, "Thank you."));
    let elsewhere = String::from_utf8(webhook).unwrap().replace("7001", "7002");
    world.apply(elsewhere.as_bytes()).await;
    world.run_for(MINUTE * 2).await;

    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn scheduled_post_that_comes_due_is_read_within_the_hour() {
    let world = Scenario::backfilled(account(), only("local_posts")).await;
    let post = world.perform(Action::CreatePost {
        locations: vec![7001],
        platforms: vec![Platform::Google],
        post_type: PostType::Announcement,
        message: "Soon.".into(),
        scheduled: true,
    });
    world.run_for(MINUTE * 3).await;
    let status = || world.record(Kind::LocalPost, &format!("{post}:7001")).state["status"].clone();
    assert_eq!(status(), "scheduled");

    world.perform(Action::StartPost {
        post: post.parse().unwrap(),
    });
    world.run_for(HOUR).await;
    assert_eq!(status(), "created");
}

#[tokio::test(start_paused = true)]
async fn deleted_post_whose_webhook_lands_under_an_archived_location_is_flagged() {
    let mut account = account();
    account.readings.archiving = Archiving::Immediate;
    account.readings.deleted_post_is_not_found = true;
    let world = Scenario::backfilled(account, only("local_posts")).await;
    let (id, late_webhook) = world.intercept(post(&[7002]));
    world.perform_unannounced(Action::DeletePost {
        post: id.parse().unwrap(),
    });
    world.perform(Action::ArchiveLocation { location: 7002 });
    world.run_for(HOUR * 50).await;

    world.apply(&late_webhook).await;
    world.run_for(HOUR * 25).await;
    assert!(world.record(Kind::LocalPost, &format!("{id}:7002")).deleted);
}

#[tokio::test(start_paused = true)]
async fn lost_access_that_ended_unseen_does_not_return_with_another_locations() {
    let world = Scenario::backfilled(account(), only("connections")).await;
    let (account, platform) = (world.google_account(), Platform::Google);
    let lose_access = |location| Action::LoseListingAccess { location, platform };
    // The account shows only its expired credentials, so no read bears this webhook out.
    world.perform(Action::ExpireCredentials {
        account: account.clone(),
    });
    world.perform(lose_access(7001));
    world.run_for(MINUTE * 5).await;
    world.perform(Action::Reauthorize { account });
    world.perform(lose_access(7002));
    world.run_for(MINUTE * 5).await;

    let status = |id| world.record(Kind::Connection, id).state["status"].clone();
    assert_eq!(status("7001:google"), "connected");
    assert_eq!(status("7002:google"), "listing_inaccessible");
}
