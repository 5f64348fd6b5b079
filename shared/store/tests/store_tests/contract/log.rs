//! Deliveries and changes.

use mirror_model::{BodyEncoding, Change, Delivery, Kind, Origin, Outcome, Time};
use mirror_pipeline::{Span, Store, StoreError};
use serde_json::json;

use super::{LIMITS, every_page, text_of, write};
use crate::fixtures::{at, change, delivery, object, record};

on_each_store! {
    a_span_includes_its_start_and_not_its_end,
    the_cursor_is_the_id_of_an_entry,
    a_delivery_replaces_the_one_with_its_id,
    the_largest_webhook_is_kept_and_a_larger_body_refused,
    a_rewritten_change_keeps_its_place_and_is_not_counted_again,
}

/// Logs a delivery and a change at each time.
async fn fill(store: &dyn Store, times: &[Time]) -> (Vec<Delivery>, Vec<Change>) {
    let (mut deliveries, mut changes) = (Vec::new(), Vec::new());
    for (index, time) in times.iter().enumerate() {
        let id = format!("a{index}");
        let review = record(Kind::Review, &id, Some("7001"), json!({ "rating": 4 }));
        deliveries.push(delivery(*time, &id));
        changes.push(change(&review, Origin::Recovered, *time));
        store.log_delivery(&deliveries[index]).await.unwrap();
        write(store, &review, Some(changes[index].clone())).await;
    }
    (deliveries, changes)
}

fn span(from: Time, until: Time, newest_first: bool) -> Span {
    Span {
        from,
        until,
        newest_first,
    }
}

async fn a_span_includes_its_start_and_not_its_end(store: &dyn Store) {
    let (deliveries, changes) = fill(store, &[at(0), at(1), at(1), at(1).next(), at(9)]).await;
    let cases = [
        (Time::MIN, Time::MAX, 0..5),
        (at(1), at(9), 1..4),
        (at(1), at(1).next(), 1..3),
        (at(1), at(1), 0..0),
        (at(9), at(0), 0..0),
    ];
    for (from, until, expected) in cases {
        for (limit, newest_first) in LIMITS.iter().flat_map(|n| [(*n, false), (*n, true)]) {
            let span = span(from, until, newest_first);
            let page = async |after: Option<&str>| store.deliveries(span, after, limit).await;
            let mut delivered = every_page(limit, page).await;
            let page = async |after: Option<&str>| store.changes(span, after, limit).await;
            let mut changed = every_page(limit, page).await;
            if newest_first {
                delivered.reverse();
                changed.reverse();
            }
            assert_eq!(delivered, deliveries[expected.clone()], "{span:?}");
            assert_eq!(changed, changes[expected.clone()], "{span:?}");
        }
    }
}

async fn the_cursor_is_the_id_of_an_entry(store: &dyn Store) {
    let (deliveries, changes) = fill(store, &[at(0), at(1), at(2)]).await;
    for (newest_first, expected) in [(false, 2..3), (true, 0..1)] {
        let span = span(Time::MIN, Time::MAX, newest_first);
        let rest = store.deliveries(span, Some(&deliveries[1].id), 10).await;
        assert_eq!(rest.unwrap().items, deliveries[expected.clone()]);
        let rest = store.changes(span, Some(&changes[1].log_id()), 10).await;
        assert_eq!(rest.unwrap().items, changes[expected]);
    }
}

async fn a_delivery_replaces_the_one_with_its_id(store: &dyn Store) {
    store.log_delivery(&delivery(at(0), "aa")).await.unwrap();
    let second = Delivery {
        event: None,
        location_id: None,
        outcome: Outcome::Quarantined,
        cause: Some("the body is not JSON".into()),
        records: Vec::new(),
        body: String::new(),
        body_encoding: BodyEncoding::Base64,
        redacted: true,
        ..delivery(at(0), "aa")
    };
    store.log_delivery(&second).await.unwrap();
    let logged = store.deliveries(Span::ALL, None, 10).await.unwrap();
    assert_eq!(logged.items, [second]);
}

async fn the_largest_webhook_is_kept_and_a_larger_body_refused(store: &dyn Store) {
    let mut largest = delivery(at(0), "aa");
    (largest.body, largest.body_encoding) = Delivery::encode_body(&vec![0xff; 256 * 1024]);
    store.log_delivery(&largest).await.unwrap();
    let larger = Delivery {
        body: text_of(401),
        ..delivery(at(1), "bb")
    };
    let outcome = store.log_delivery(&larger).await;
    assert!(
        matches!(outcome, Err(StoreError::Refused(_))),
        "{outcome:?}"
    );
    assert!(store.deliveries(Span::ALL, None, 10).await.unwrap().items == [largest]);
}

async fn a_rewritten_change_keeps_its_place_and_is_not_counted_again(store: &dyn Store) {
    let (_, mut changes) = fill(store, &[at(0), at(1)]).await;
    let counted = store.recovered(Time::MIN).await.unwrap();
    changes[0].before = Some(object(json!({})));
    changes[0].after.clear();
    store.rewrite_change(&changes[0]).await.unwrap();
    let logged = store.changes(Span::ALL, None, 10).await.unwrap();
    assert_eq!(logged.items, changes);
    assert_eq!(store.recovered(Time::MIN).await.unwrap(), counted);
}
