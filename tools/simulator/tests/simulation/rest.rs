use std::collections::BTreeSet;

use serde_json::json;
use vendor_simulator::{
    Cap, Faults, Kind, ListingType, RateHeader, Readings, RestFault, Social, SortOrder,
};

use crate::*;

fn len(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[test]
fn lagging_reads_go_back_and_forth_until_the_lag_has_passed() {
    let faults = Faults {
        api_lag_ms: 30 * SECOND,
        ..Faults::default()
    };
    let mut simulator = Simulator::new(Config { faults, ..quiet() });
    simulator.perform(START, rename("New")).unwrap();
    let mut is_fresh =
        |now| data(&mut simulator, now, "/locations?first=1")["edges"][0]["node"]["name"] == "New";
    let early: Vec<bool> = (0..50).map(|_| is_fresh(START + 15 * SECOND)).collect();
    assert!(early.windows(2).any(|pair| pair == [true, false]));
    assert!((0..50).all(|_| is_fresh(START + 30 * SECOND)));
}

#[test]
fn the_eleventh_call_of_a_launch_minute_waits_for_the_next_minute() {
    let mut simulator = Simulator::new(Config {
        plan: Plan::LAUNCH,
        ..quiet()
    });
    let now = START + 20 * SECOND;
    for left in (0..10).rev() {
        let answer = get(&mut simulator, now, "/locations");
        assert_eq!(
            answer.header("X-RateLimit-Minute-Remaining"),
            Some(&*left.to_string())
        );
    }
    let refusal = get(&mut simulator, now, "/locations");
    assert_eq!(
        (refusal.status, refusal.header("Retry-After")),
        (429, Some("40"))
    );
    assert_eq!(refusal.header("X-RateLimit-Day-Remaining"), Some("7190"));
    assert_eq!(get(&mut simulator, now + SECOND, "/locations").status, 429);
    assert_eq!(
        get(&mut simulator, START + MINUTE, "/locations").status,
        200
    );
    let calls = simulator.calls();
    assert_eq!(
        (calls.rate_limited, calls.too_early, calls.by_minute[&START]),
        (2, 1, 12)
    );
}

#[test]
fn the_customers_programs_use_up_part_of_the_day() {
    let mut simulator = Simulator::new(Config {
        plan: Plan {
            per_minute: 100,
            per_hour: 100,
            per_day: 4,
        },
        faults: Faults {
            other_programs_share: 0.75,
            ..Faults::default()
        },
        ..quiet()
    });
    assert_eq!(get(&mut simulator, START, "/locations").status, 200);
    let error = &parse(&get(&mut simulator, START, "/locations").body)["error"];
    assert_eq!(error["limiting_window"], "day");
    assert_eq!(error["retry_after_seconds"], 15 * 3600);
}

#[test]
fn the_rollup_pages_through_every_listed_review_once_under_any_reading() {
    for seed in 0..24 {
        let readings = Readings::random(seed);
        let (oldest_first, hides) = (
            readings.oldest_first_by_default,
            readings.rollup_hides_archived_locations,
        );
        let has_total = readings.review_counts != vendor_simulator::ReviewCounts::Missing;
        let mut simulator = Simulator::new(Config {
            readings,
            ..busy(seed)
        });
        let now = START + 2 * DAY;
        let listed: BTreeSet<String> = (simulator.truth(now).into_iter())
            .filter(|(key, it)| key.0 == Kind::Review && !it.deleted && !(hides && it.dormant))
            .map(|((_, id), _)| id)
            .collect();

        let (mut nodes, mut after) = (Vec::new(), String::new());
        loop {
            let page = data(
                &mut simulator,
                now,
                &format!("/rollup_interactions?first=17{after}"),
            );
            let total = has_total.then_some(listed.len() as u64);
            assert_eq!(page["totalCount"].as_u64(), total, "seed {seed}");
            let edges = page["edges"].as_array().unwrap();
            let Some(last) = edges.last() else { break };
            after = format!("&after={}", last["cursor"].as_str().unwrap());
            nodes.extend(edges.iter().map(|edge| edge["node"].clone()));
        }
        if !oldest_first {
            nodes.reverse();
        }
        assert!(
            nodes.is_sorted_by_key(|node| node["date"].as_str()),
            "seed {seed}"
        );
        assert_eq!(nodes.len(), listed.len(), "seed {seed}");
        assert!(
            nodes
                .iter()
                .all(|node| listed.contains(node["id"].as_str().unwrap()))
        );
    }
}

#[test]
fn an_offset_page_repeats_a_post_when_a_newer_one_appears() {
    let mut simulator = Simulator::new(Config {
        posts_per_brand: 4,
        ..quiet()
    });
    let brand = simulator.ids(Kind::Brand).remove(0);
    let page = |number| format!("/social/brands/{brand}/posts?size=2&page={number}");
    let first = data(&mut simulator, START, &page(1));
    let create =
        json!({"action": "create_social_post", "brand": brand, "content": "Hi", "status": "DRAFT"});
    simulator
        .perform(START, serde_json::from_value(create).unwrap())
        .unwrap();
    let second = data(&mut simulator, START, &page(2));
    assert_eq!(first["socialPosts"][1], second["socialPosts"][0]);
    assert_eq!(second["pageInfo"]["total"], 5);
}

#[test]
fn requests_over_a_cap_are_truncated_or_refused() {
    let capped = |cap| {
        Simulator::new(Config {
            page_size: cap,
            ids_per_call: cap,
            ..quiet()
        })
    };
    let mut truncating = capped(Cap::Truncate(3));
    let details = format!(
        "/reviewDetails?interactionIds={}",
        json!(truncating.ids(Kind::Review))
    );
    assert_eq!(
        len(&data(&mut truncating, START, "/locations?first=4")["edges"]),
        3
    );
    assert_eq!(
        len(&data(&mut truncating, START, &details)["interactions"]),
        3
    );

    let mut refusing = capped(Cap::Refuse(3));
    assert_eq!(get(&mut refusing, START, "/locations?first=3").status, 200);
    assert_eq!(get(&mut refusing, START, "/locations?first=4").status, 400);
    assert_eq!(get(&mut refusing, START, &details).status, 400);
}

#[test]
fn listing_type_follows_its_reading() {
    for (listing_type, sites) in [
        (ListingType::Honoured, [Some(4), Some(4), Some(2)]),
        (ListingType::Required, [None, Some(4), Some(2)]),
        (ListingType::Ignored, [Some(6), Some(6), Some(6)]),
        (ListingType::Refused, [Some(6), None, None]),
    ] {
        let mut simulator = reading(Readings {
            listing_type,
            ..Readings::default()
        });
        let found = ["", "listingType=premium", "listingType=additional"].map(|query| {
            let path = format!("/locations/7001/listings/premium?{query}");
            let body = parse(&get(&mut simulator, START, &path).body);
            body["data"]["listingsForLocation"].as_array().map(Vec::len)
        });
        assert_eq!(found, sites, "{listing_type:?}");
    }
}

#[test]
fn sort_order_follows_its_reading() {
    for (rollup_sort_order, statuses) in [
        (SortOrder::Array, [200, 400]),
        (SortOrder::BareWord, [400, 200]),
        (SortOrder::Either, [200, 200]),
    ] {
        let mut simulator = reading(Readings {
            rollup_sort_order,
            ..Readings::default()
        });
        let found = ["%5B%22NEWEST_FIRST%22%5D", "NEWEST_FIRST"].map(|order| {
            get(
                &mut simulator,
                START,
                &format!("/rollup_interactions?sortOrder={order}"),
            )
            .status
        });
        assert_eq!(found, statuses, "{rollup_sort_order:?}");
    }
}

#[test]
fn an_exclusive_end_date_leaves_its_day_out() {
    for (end_date_is_exclusive, new) in [(false, 1.0), (true, 0.0)] {
        let mut simulator = without_reviews(Readings {
            end_date_is_exclusive,
            ..Readings::default()
        });
        simulator.perform(START, add_review(3)).unwrap();
        let dates = "startDate=2026-03-01&endDate=2026-03-01";
        let path = format!("/locations/7001/review-analytics-overview?{dates}");
        assert_eq!(data(&mut simulator, START, &path)["stats"][1]["value"], new);
        let page = data(
            &mut simulator,
            START,
            &format!("/locations/7001/reviews?{dates}"),
        );
        assert_eq!(len(&page["edges"]) as f64, new);
    }
}

#[test]
fn an_account_without_social_refuses_in_one_of_three_ways() {
    for (social, status) in [
        (Social::Forbidden, 403),
        (Social::NotFound, 404),
        (Social::ErrorIn200, 200),
    ] {
        let mut simulator = reading(Readings {
            social,
            ..Readings::default()
        });
        let answer = get(&mut simulator, START, "/social/brands");
        assert_eq!(answer.status, status);
        assert_eq!(
            parse(&answer.body)["data"],
            json!({"listSocialProfiles": null})
        );
        assert!(simulator.ids(Kind::Brand).is_empty());
    }
}

#[test]
fn a_scripted_fault_spoils_exactly_the_chosen_call() {
    let mut simulator = Simulator::new(quiet());
    simulator.fail_call("/locations", 1, RestFault::PartialData);
    let answers = ["/locations", "/social/brands", "/locations", "/locations"].map(|path| {
        let body = parse(&get(&mut simulator, START, path).body);
        (
            body["data"]["allLocations"]["edges"]
                .as_array()
                .map(Vec::len),
            body["errors"].is_array(),
        )
    });
    assert_eq!(
        answers,
        [
            (Some(4), false),
            (None, false),
            (Some(2), true),
            (Some(4), false)
        ]
    );
}

#[test]
fn a_lasting_fault_matches_decoded_text_until_it_is_healed() {
    let mut simulator = Simulator::new(quiet());
    let path = "/rollup_interactions?sortOrder=%5B%22NEWEST_FIRST%22%5D";
    simulator.fail_always(r#"["NEWEST"#, RestFault::ServerError(500));
    let ids = [(); 2]
        .map(|()| parse(&get(&mut simulator, START, path).body)["error"]["correlation_id"].clone());
    assert_eq!(ids, ["call-1", "call-2"]);
    assert_eq!(
        get(&mut simulator, START, "/rollup_interactions").status,
        200
    );
    simulator.heal();
    assert_eq!(get(&mut simulator, START, path).status, 200);
    assert_eq!(simulator.calls().lasting_failures, 2);
}

/// The status, and the code of the first error.
fn refusal(response: &Response) -> (u16, String) {
    let body = parse(&response.body);
    let message = body["errors"][0]["message"].as_str().unwrap_or_default();
    (response.status, message.chars().take(7).collect())
}

#[test]
fn refusals_come_in_the_vendors_words() {
    let mut simulator = reading(Readings {
        refusals_are_200: true,
        ..Readings::default()
    });
    for (fault, status, code) in [
        (RestFault::Status(400), 400, "SY90006"),
        (RestFault::Status(401), 401, "SY90005"),
        (RestFault::Status(403), 403, "SY90003"),
        (RestFault::Status(404), 404, "SY90002"),
        (RestFault::RefusalIn200, 200, "SY90006"),
    ] {
        simulator.fail_call("", 0, fault);
        assert_eq!(
            refusal(&get(&mut simulator, START, "/locations")),
            (status, code.into())
        );
    }
    assert_eq!(
        refusal(&get(&mut simulator, START, "/locations?first=0")),
        (200, "SY90006".into())
    );
}

#[test]
fn a_stray_refusal_hits_no_route_and_no_request_twice_in_a_row() {
    let faults = Faults {
        stray_refusal: 1.0,
        ..Faults::default()
    };
    let mut simulator = Simulator::new(Config { faults, ..quiet() });
    let refused = [1, 2, 1, 2, 2].map(|first| {
        let path = format!("/locations?first={first}");
        !refusal(&get(&mut simulator, START, &path)).1.is_empty()
    });
    assert_eq!(refused, [true, false, false, true, false]);
}

#[test]
fn an_odd_header_comes_with_a_good_answer() {
    let mut simulator = Simulator::new(quiet());
    simulator.fail_call(
        "",
        0,
        RestFault::Header {
            name: RateHeader::MinuteLimit,
            value: 1,
        },
    );
    let answer = get(&mut simulator, START, "/locations");
    let limits =
        ["", "Minute-", "Hour-"].map(|window| answer.header(&format!("X-RateLimit-{window}Limit")));
    assert_eq!(limits, ["1", "1", "6000000"].map(Some));
    assert_eq!(
        len(&parse(&answer.body)["data"]["allLocations"]["edges"]),
        4
    );
}

#[test]
fn an_abridged_list_lacks_fields_that_by_ids_has() {
    let mut simulator = reading(Readings {
        location_list_is_abridged: true,
        ..Readings::default()
    });
    let listed = data(&mut simulator, START, "/locations")["edges"][1]["node"].take();
    let path = format!("/locations-by-ids?ids=[{}]", listed["id"]);
    let by_id = data(&mut simulator, START, &path)[0].take();
    assert_eq!(listed["tagline"], "Warm from the oven");
    for field in ["moreHours", "paymentMethods", "locationPhotos"] {
        assert_eq!(listed.get(field), None);
        assert!(len(&by_id[field]) > 0, "{field}");
    }
}

#[test]
fn another_account_shares_no_record_with_this_one() {
    let ours = Simulator::new(quiet()).truth(START);
    let mut other = Simulator::new(quiet().of_another_account());
    assert!(other.truth(START).keys().all(|key| !ours.contains_key(key)));
    let answer = other.get(
        START,
        "/api/v4/locations",
        Some("API another-simulated-key"),
    );
    let node = &parse(&answer.body)["data"]["allLocations"]["edges"][0]["node"];
    assert_eq!([&node["accountId"], &node["databaseId"]], [6150, 57001]);
}
