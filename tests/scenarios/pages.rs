//! Pages of records, changes and attention add up to the whole, within a scope and bounded work.

use mirror_model::{Kind, MINUTE, Record};
use mirror_pipeline::Settings;
use mirror_query::{Columns, Condition, Period, RecordQuery, Viewer};
use vendor_simulator::{Action, Config};

use crate::harness::actions::review;
use crate::harness::{Scenario, account, only};

fn query(world: &Scenario, kind: Kind, conditions: &[&str]) -> RecordQuery {
    let columns = Columns::of_kinds(&[kind]);
    let parse = |text: &&str| Condition::parse(text, &columns, world.now()).unwrap();
    RecordQuery {
        kind,
        include_deleted: false,
        conditions: conditions.iter().map(parse).collect(),
        period: Period::default(),
    }
}

async fn every_page(viewer: &Viewer, query: &RecordQuery, limit: usize) -> Vec<Vec<Record>> {
    let (mut pages, mut after) = (Vec::new(), None);
    loop {
        let page = viewer.records(query, &[], after, limit).await.unwrap();
        assert!(page.rows.len() <= limit);
        pages.push(page.rows.into_iter().map(|row| row.record).collect());
        after = page.next;
        if after.is_none() {
            return pages;
        }
    }
}

fn four_stores() -> Config {
    Config {
        locations: 4,
        reviews_per_location: 30,
        ..account()
    }
}

fn is_at(locations: &[&str], location: Option<mirror_model::LocationId>) -> bool {
    locations.is_empty() || location.is_some_and(|id| locations.contains(&&*id.to_string()))
}

#[tokio::test(start_paused = true)]
async fn pages_of_any_size_give_what_the_whole_listing_does_in_its_order() {
    let world = Scenario::backfilled(four_stores(), Settings::default()).await;
    let mut dates = Vec::from_iter(
        world
            .records()
            .iter()
            .filter_map(|it| it.date()?.parse().ok()),
    );
    dates.sort();
    let mut in_period = query(&world, Kind::Review, &[]);
    in_period.period = Period::new(Some(dates[20]), Some(dates[90])).unwrap();
    let queries = [
        query(&world, Kind::Review, &[]),
        query(&world, Kind::Review, &["rating<=3"]),
        query(&world, Kind::Listing, &[]),
        in_period,
    ];
    for locations in [&[][..], &["7002"], &["7001", "7003", "7004"]] {
        let viewer = world.viewer(locations).await;
        for query in &queries {
            let (mut whole, mut matches) = (Vec::new(), query.list(world.mirror.store(), &[]));
            while let Some(row) = matches.try_next().await.unwrap() {
                whole.extend(Some(row.record).filter(|it| is_at(locations, it.location_id)));
            }
            assert!(!whole.is_empty());
            for limit in [1, 2, 7, 1000] {
                assert_eq!(every_page(&viewer, query, limit).await.concat(), whole);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_search_that_finds_little_stops_with_a_short_page_and_goes_on() {
    let large = Config {
        reviews_per_location: 1300,
        ..account()
    };
    let world = Scenario::backfilled(large, only("reviews")).await;
    let oldest = world.records().into_iter().filter(|it| it.date().is_some());
    let oldest = oldest
        .min_by_key(|it| it.date().map(str::to_owned))
        .unwrap();
    let query = query(&world, Kind::Review, &[&format!("id={}", oldest.key.id)]);
    let viewer = world.numbered().await.seen_by(mirror_query::Scope::Account);
    assert_eq!(
        every_page(&viewer, &query, 100).await,
        [vec![], vec![oldest]]
    );
}

#[tokio::test(start_paused = true)]
async fn pages_of_changes_and_of_attention_add_up() {
    let world = Scenario::backfilled(four_stores(), only("reviews")).await;
    for location in [7001, 7003, 7002, 7001] {
        let (rating, content) = (1, "Cold.".into());
        world.perform(Action::AddReview {
            location,
            rating,
            content,
        });
        world.run_for(MINUTE * 2).await;
    }
    for locations in [&[][..], &["7001", "7003"]] {
        let viewer = world.viewer(locations).await;
        let (mut changes, mut after) = (Vec::new(), None);
        loop {
            let page = viewer.changes(&[], &[], after, 7).await.unwrap();
            assert!(page.changes.len() <= 7);
            changes.extend(page.changes.iter().map(|(change, _)| change.log_id()));
            after = Some(page.next);
            if !page.more {
                break;
            }
        }
        let expected = world.changes().into_iter();
        let expected = expected.filter(|change| is_at(locations, change.location_id));
        let mut expected = Vec::from_iter(expected.map(|change| change.log_id()));
        expected.sort();
        assert_eq!(changes, expected);

        let whole = viewer.attention(None, &[], None, 1000).await.unwrap().items;
        assert!(whole.len() > 2 && whole.is_sorted_by(|a, b| a.since >= b.since));
        let (mut items, mut after) = (Vec::new(), None);
        while items.is_empty() || after.is_some() {
            let page = viewer
                .attention(None, &[], after.as_deref(), 2)
                .await
                .unwrap();
            items.extend(page.items);
            after = page.next;
        }
        assert_eq!(items, whole);
    }
}

#[tokio::test(start_paused = true)]
async fn a_listing_s_cursor_is_a_minute_back_however_long_the_feed() {
    let world = Scenario::without_key();
    for _ in 0..40 {
        world.perform(review(4, "Fine."));
        world.run_for(MINUTE / 7).await;
        let queries = world.numbered().await;
        let viewer = queries.seen_by(mirror_query::Scope::Account);
        let minute_back = queries.feed().cursor_before(viewer.now() - MINUTE).await;
        assert_eq!(
            viewer.cursor_for_listing().await.ok(),
            minute_back.ok().map(Into::into)
        );
    }
}
