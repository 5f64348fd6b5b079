//! Pages of a sweep: when a list has ended, and what still has to be read by id.

use mirror_model::{
    ApiError, DAY, Families, Kind, Next, Observation, Page, PageRequest, Position, sweeps,
};
use serde_json::{Value, json};

use crate::support::{Script, Subject, at, key, not_found, now, object, refused};

fn page(api: &mut Script, sweep: &str, position: Position) -> Result<Page, ApiError> {
    page_at(0, api, sweep, position)
}

fn page_at(
    second: i64,
    api: &mut Script,
    sweep: &str,
    position: Position,
) -> Result<Page, ApiError> {
    let request = PageRequest {
        owner: "1".into(),
        position,
        started_at: at(second),
        since: at(second - 900),
    };
    let sweep = sweeps().find(|candidate| candidate.name == sweep).unwrap();
    now(sweep.page(api, &request))
}

fn first_page(sweep: &str, answer: Value) -> Page {
    page(
        Script::default().answering([Ok(answer)]),
        sweep,
        Position::default(),
    )
    .unwrap()
}

/// Reads pages in turn. Returns each request, and what follows the last.
fn walk(api: &mut Script, sweep: &str, pages: &[Value]) -> (Vec<String>, Next) {
    api.answering(pages.iter().cloned().map(Ok));
    let next = pages
        .iter()
        .fold(Next::Page(Position::default()), |next, _| match next {
            Next::Page(position) => page(api, sweep, position).unwrap().next,
            ended => panic!("{ended:?}"),
        });
    (api.asked.clone(), next)
}

fn edges(nodes: &[Value], page_info: Value) -> Value {
    let edges: Value = nodes.iter().map(|node| json!({ "node": node })).collect();
    json!({ "edges": edges, "pageInfo": page_info })
}

/// Whether the page's one lookup is needed beside a record that a read left in this state.
fn is_needed(page: &Page, state: Value, replies: &[&str]) -> bool {
    let [lookup] = &page.lookups[..] else {
        panic!("{} lookups", page.lookups.len());
    };
    let mut subject = Subject::new(lookup.target.key.clone());
    let seen = Observation {
        children: Some(replies.iter().map(|id| key(Kind::Reply, id)).collect()),
        ..Observation::new(subject.key.clone(), "1".parse().ok(), object(state))
    };
    subject.observe(at(0), &seen);
    lookup.is_needed(Some(subject.record()))
}

#[test]
fn every_kind_has_one_full_sweep_and_only_a_complete_list_finds_deletions() {
    for kind in Kind::ALL {
        let full = Vec::from_iter(sweeps().filter(|s| s.is_full() && s.kinds.contains(kind)));
        assert_eq!(full.len(), 1, "{kind}");
        assert_eq!(full[0].finds_deletions(), *kind != Kind::ReviewStats);
    }
    let families: Families = "local_posts".parse().unwrap();
    let on = Vec::from_iter(sweeps().filter(|s| s.is_on(&families)).map(|s| s.name));
    assert_eq!(
        on,
        [
            "locations",
            "verifications",
            "posts_in_flight",
            "local_posts"
        ]
    );
}

#[test]
fn a_list_that_breaks_off_has_not_ended() {
    let one = [json!({ "id": 1 })];
    let more = |cursor| json!({ "hasNextPage": true, "endCursor": cursor, "total": 2 });
    let cut = Next::CutShort;
    for (second, expected) in [
        (edges(&one, json!({ "hasNextPage": false })), Next::End),
        (
            edges(&[], more("b")),
            cut("an empty page came before the end of the list"),
        ),
        (
            edges(&[], json!({})),
            cut("an empty page came before the end of the list"),
        ),
        (edges(&one, more("a")), cut("a cursor was repeated")),
        (edges(&one, more("")), cut("a page gave no cursor")),
        (
            edges(&vec![json!({ "id": 1 }); 1004], more("b")),
            cut("the list ran far past its stated length"),
        ),
    ] {
        let (asked, next) = walk(
            &mut Script::default(),
            "locations",
            &[edges(&one, more("a")), second],
        );
        assert_eq!(
            (asked[1].as_str(), next),
            ("/locations first=100 after=a", expected)
        );
    }
    let null = Ok(json!({ "edges": null }));
    assert!(
        page(
            Script::default().answering([null]),
            "locations",
            Position::default()
        )
        .is_err()
    );
}

#[test]
fn a_numbered_list_ends_at_an_empty_page_once_it_has_shown_all_that_it_promised() {
    for page_info in [json!({}), json!({ "hasNextPage": true, "totalRecords": 2 })] {
        let one = json!([{ "connectedAccountId": "c1" }]);
        let pages = [one.clone(), one, json!([])]
            .map(|records| json!({ "records": records, "pageInfo": page_info }));
        let (asked, next) = walk(&mut Script::default(), "connected_accounts", &pages);
        assert_eq!(
            (asked[2].as_str(), next),
            ("/connected-accounts page=3 perPage=100", Next::End)
        );
    }
}

#[test]
fn a_numbered_list_that_runs_dry_short_of_its_total_has_not_ended() {
    let pages = [json!([{ "connectedAccountId": "c1" }]), json!([])]
        .map(|records| json!({ "records": records, "pageInfo": { "totalRecords": 2 } }));
    let (_, next) = walk(&mut Script::default(), "connected_accounts", &pages);
    assert!(matches!(next, Next::CutShort(_)));

    let listing = |count| {
        let records = vec![json!({ "connectedAccountId": "c1" }); count];
        let page = json!({ "records": records, "pageInfo": { "totalRecords": 2 } });
        first_page("connected_accounts", page).next
    };
    assert!(matches!(listing(1004), Next::Page(_)));
    assert!(matches!(listing(1005), Next::CutShort(_)));
}

#[test]
fn a_numbered_list_that_shrinks_is_read_again_from_where_unread_items_may_have_moved() {
    let pages = [4, 4, 3, 3, 3].map(|total| {
        let page_info = json!({ "hasNextPage": true, "totalRecords": total });
        json!({ "records": [{ "connectedAccountId": "c1" }], "pageInfo": page_info })
    });
    let (asked, _) = walk(&mut Script::default(), "connected_accounts", &pages);
    for (request, number) in asked.iter().zip([1, 2, 3, 2, 3]) {
        assert!(request.contains(&format!(" page={number} ")), "{asked:?}");
    }
}

#[test]
fn a_list_is_asked_for_to_its_end_in_the_way_that_it_began() {
    let more = |cursor| {
        edges(
            &[json!({ "id": 1 })],
            json!({ "hasNextPage": true, "endCursor": cursor }),
        )
    };
    let api = &mut Script::default();
    let (_, Next::Page(second)) = walk(api, "locations", &[more("a")]) else {
        panic!("the list ended");
    };
    // Meanwhile another pass learns to ask for less.
    for answer in [refused(), Ok(more("a")), refused(), Ok(more("a"))] {
        let _ = page(api.answering([answer]), "locations", Position::default());
    }
    assert_ne!(api.asked, ["/locations first=100"]);
    page(api.answering([Ok(more("b"))]), "locations", second).unwrap();
    assert_eq!(api.asked, ["/locations first=100 after=a"]);
}

#[test]
fn an_item_with_no_id_is_reported_and_costs_the_others_nothing() {
    let page = first_page(
        "locations",
        edges(&[json!({ "id": "?" }), json!({ "id": 1 })], json!({})),
    );
    assert_eq!(
        (page.found.len(), page.unreadable[0].what.as_str()),
        (1, r#"location "?""#)
    );
}

#[test]
fn new_reviews_are_read_to_two_hours_before_the_last_pass_or_by_date_if_unsorted() {
    let dated = |seconds: [i64; 2]| {
        let nodes = seconds.map(|second| json!({ "id": "a1", "date": at(second) }));
        edges(&nodes, json!({ "hasNextPage": true, "endCursor": "a" }))
    };
    assert_ne!(
        first_page("new_reviews", dated([-8100, -8100])).next,
        Next::End
    );
    assert_eq!(first_page("new_reviews", dated([0, -8101])).next, Next::End);

    let api = &mut Script::default();
    for _ in 0..2 {
        let unsorted = page(
            api.answering([Ok(dated([-9000, 0]))]),
            "new_reviews",
            Position::default(),
        );
        assert_eq!(unsorted.err(), Some(ApiError::AskAgain));
        assert!(!api.asked[0].contains("startDate"));
    }
    let (asked, next) = walk(api, "new_reviews", &[dated([0, -9000])]);
    assert!(asked[0].contains("startDate=2026-03-01") && next != Next::End);
}

#[test]
fn replies_are_read_where_their_count_differs_and_all_of_them_daily() {
    for (sweep, listed, known, expected) in [
        ("new_reviews", json!({ "responseCount": 1 }), &[][..], true),
        ("new_reviews", json!({ "responseCount": 1 }), &["b1"], false),
        (
            "new_reviews",
            json!({ "responseCount": 1, "locationId": 2 }),
            &["b1"],
            true,
        ),
        ("new_reviews", json!({ "responded": true }), &[], true),
        ("new_reviews", json!({ "responded": true }), &["b1"], false),
        ("new_reviews", json!({ "responded": false }), &["b1"], true),
        ("all_reviews", json!({ "responseCount": 1 }), &["b1"], true),
        ("all_reviews", json!({ "responded": true }), &["b1"], true),
        (
            "all_reviews",
            json!({ "responded": false, "locationId": 2 }),
            &[],
            false,
        ),
    ] {
        let mut node = object(json!({ "id": "a1", "locationId": 1 }));
        node.extend(object(listed.clone()));
        let page = first_page(sweep, edges(&[node.into()], json!({})));
        assert_eq!(
            page.lookups[0].target.location_id,
            page.found[0].location_id
        );
        assert_eq!(
            is_needed(&page, json!({}), known),
            expected,
            "{sweep} {listed} {known:?}"
        );
    }
}

fn posts(locations: &[u8], status: &str) -> Value {
    let post = json!({ "id": 88, "locationIds": locations, "status": status });
    json!({ "records": [post], "pageInfo": { "hasNextPage": false } })
}

#[test]
fn the_bulk_list_is_read_until_the_other_has_twice_shown_a_bulk_post() {
    let (api, single, bulk) = (
        &mut Script::default(),
        posts(&[1], "SUCCESS"),
        posts(&[1, 2], "SUCCESS"),
    );
    for _ in 0..2 {
        let (asked, next) = walk(api, "local_posts", &[single.clone(), bulk.clone()]);
        assert_eq!(
            (asked[1].as_str(), next),
            (
                "/locations/1/bulk-posts tag=all page=1 perPage=50",
                Next::End
            )
        );
    }
    assert_ne!(
        walk(api, "local_posts", std::slice::from_ref(&bulk)).1,
        Next::End
    );
    assert_eq!(walk(api, "local_posts", &[bulk]).1, Next::End);
    assert_eq!(first_page("local_posts", single).found.len(), 1);
}

#[test]
fn a_bulk_post_is_read_by_id_once_while_it_is_live_and_when_it_ends() {
    for (locations, listed, stored, expected) in [
        ([1, 2], "published", "published", true),
        ([1, 2], "expired", "expired", false),
        ([0, 1], "published", "published", false),
        ([0, 1], "published", "rejected", false),
        ([0, 1], "expired", "published", true),
    ] {
        let page = first_page("local_posts", posts(&locations, listed));
        let state = json!({ "post_id": "88", "status": stored });
        assert_eq!(
            is_needed(&page, state, &[]),
            expected,
            "{locations:?} {listed}"
        );
    }
}

#[test]
fn a_social_post_that_can_still_be_edited_is_read_by_id_daily() {
    for (sweep, status, expected) in [
        ("recent_social_posts", "draft", false),
        ("all_social_posts", "draft", true),
        ("all_social_posts", "published", false),
    ] {
        let row = json!({ "socialPostId": "e1", "status": status, "publishedOn": null });
        let page = first_page(sweep, json!({ "socialPosts": [row] }));
        let state = json!({ "status": status, "social_profile_id": "1" });
        assert_eq!(is_needed(&page, state, &[]), expected, "{sweep} {status}");
        assert_eq!(
            page.lookups[0].target.known,
            object(json!({ "social_profile_id": "1" }))
        );
    }
    let (asked, _) = walk(
        &mut Script::default(),
        "recent_social_posts",
        &[json!({ "socialPosts": [] })],
    );
    let two_days_ago = (at(-900) - DAY * 2).date();
    assert!(asked[0].contains(&format!(r#"{{"startDate":"{two_days_ago}"}}"#)));
}

#[test]
fn an_account_without_social_is_told_from_a_list_that_fails_midway() {
    let api = &mut Script::default();
    let absent = page(api.answering([not_found()]), "brands", Position::default());
    assert_eq!(absent.unwrap().next, Next::NotOffered);
    let Next::Page(second) = first_page("brands", json!({ "profiles": [{ "id": "d1" }] })).next
    else {
        panic!("the list goes on");
    };
    assert!(page(api.answering([not_found()]), "brands", second).is_err());
}

#[test]
fn stats_are_owed_for_each_day_and_week_that_ended_in_the_last_30_days() {
    let mut page = page(&mut Script::default(), "review_stats", Position::default()).unwrap();
    let ids = Vec::from_iter(
        page.lookups
            .iter()
            .map(|lookup| lookup.target.key.id.as_str()),
    );
    assert_eq!(
        [ids[0], ids[29]],
        ["1:daily:2026-01-31", "1:daily:2026-03-01"]
    );
    assert_eq!(
        [ids[30], ids[33]],
        ["1:weekly:2026-02-02", "1:weekly:2026-02-23"]
    );
    assert_eq!(
        (ids.len(), page.lookups[0].target.location_id),
        (34, "1".parse().ok())
    );
    page.lookups.truncate(1);
    assert!(is_needed(&page, json!({ "status": "unavailable" }), &[]));
    assert!(!is_needed(&page, json!({ "status": "overview" }), &[]));
}

#[test]
fn stats_are_not_owed_until_their_snapshot_has_had_six_hours() {
    let six_in_the_morning = -6 * 3600;
    for (second, is_owed) in [(six_in_the_morning - 1, false), (six_in_the_morning, true)] {
        let api = &mut Script::default();
        let page = page_at(second, api, "review_stats", Position::default()).unwrap();
        for id in ["1:daily:2026-03-01", "1:weekly:2026-02-23"] {
            let is_listed = page.lookups.iter().any(|lookup| lookup.target.key.id == id);
            assert_eq!(is_listed, is_owed, "{id}");
        }
    }
}

#[test]
fn the_listings_sweep_reads_both_types() {
    let of_site = |id: u8| Ok(json!([{ "site": { "id": id } }]));
    let api = &mut Script::default();
    api.answering([of_site(1), of_site(2)]);
    let page = page(api, "listings", Position::default()).unwrap();
    let ids = Vec::from_iter(page.found.iter().map(|seen| seen.key.id.as_str()));
    assert_eq!(ids, ["1:1", "1:2"]);
}

#[test]
fn a_second_listing_type_that_twice_adds_nothing_is_no_longer_swept() {
    let api = &mut Script::default();
    for calls in [2, 2, 1] {
        api.answering(vec![Ok(json!([{ "site": { "id": 1 } }])); 2]);
        page(api, "listings", Position::default()).unwrap();
        assert_eq!(api.asked.len(), calls);
    }
}

#[test]
fn a_post_is_filed_under_its_own_locations_whichever_list_shows_it() {
    let single = first_page("local_posts", posts(&[2], "SUCCESS"));
    assert_eq!(single.found[0].key, key(Kind::LocalPost, "88:2"));
    assert_eq!(single.found[0].location_id, "2".parse().ok());
    let bulk = first_page("local_posts", posts(&[3, 2], "SUCCESS"));
    assert_eq!(bulk.lookups[0].target.key, key(Kind::LocalPost, "88:2"));
}

#[test]
fn a_numbered_list_goes_on_past_a_page_that_cannot_be_read_as_far_as_its_stated_length() {
    let page =
        json!({ "records": [{ "connectedAccountId": "c1" }], "pageInfo": { "totalRecords": 3 } });
    let Next::Page(second) = first_page("connected_accounts", page).next else {
        panic!("the list goes on");
    };
    let sweep = sweeps().find(|it| it.name == "connected_accounts").unwrap();
    let third = sweep.way_round(&second).unwrap();
    assert_eq!(sweep.subject("", &third).part, "page 3");
    assert_eq!(sweep.way_round(&third), None);
}
