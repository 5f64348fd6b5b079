//! Reads by id: what is asked, and what the answer proves.

use mirror_model::{Absence, Answer, Api, ApiError, Kind, Observation, Quirks, Reader, Target};
use serde_json::{Value, json};

use crate::support::{Script, Subject, at, key, not_found, now, object, refused};

fn target(kind: Kind, id: &str, known: Value) -> Target {
    Target {
        known: object(known),
        ..Target::new(key(kind, id))
    }
}

fn targets(kind: Kind, ids: &[&str]) -> Vec<Target> {
    ids.iter().map(|id| Target::new(key(kind, id))).collect()
}

fn read(api: &mut Script, targets: &[Target]) -> Result<Answer, ApiError> {
    now(targets[0].key.kind.reader().read(api, targets))
}

/// Each record's fields by id, and why each of the others is missing.
fn shown(answer: Result<Answer, ApiError>) -> Value {
    let Answer { found, missing } = answer.unwrap();
    let found = found
        .into_iter()
        .map(|seen| (seen.key.id, seen.fields.into()));
    let why = |(key, absence): (mirror_model::RecordKey, Absence)| {
        (key.id, json!(format!("{absence:?}")))
    };
    found.chain(missing.into_iter().map(why)).collect()
}

fn read_once(targets: &[Target], answer: Result<Value, ApiError>) -> Value {
    shown(read(Script::default().answering([answer]), targets))
}

#[test]
fn a_location_is_mapped_and_one_that_lacks_the_lists_fields_says_so() {
    let node = json!({
        "id": "TG9jYXRpb246MQ==", "postalCode": 10115, "latitude": "52.5", "hideAddress": "TRUE",
        "phone": null, "archivalScheduledAt": "soon",
        "businessHours": [{ "day": "MONDAY", "specialDate": null, "slots": [{ "start": "9am" }] }],
        "googleVerificationStatus": { "status": "Under_Review" },
    });
    let nodes = json!([node, { "databaseId": 2, "googleVerificationStatus": null }]);
    let api = &mut Script::default();
    let answer = read(api.answering([Ok(nodes)]), &targets(Kind::Location, &["1"]));
    let found = &answer.as_ref().unwrap().found;
    let lists = Vec::from_iter(found.iter().map(|seen| seen.completed_by));
    assert_eq!(lists, [None, Some("locations")]);
    let expected = json!({
        "postal_code": "10115", "latitude": 52.5, "hide_address": true, "phone": null,
        "archival_scheduled_at": "soon", "google_verification_status": "under_review",
        "business_hours": [{ "day": "MONDAY", "slots": [{ "start": "9am" }] }],
    });
    let all = shown(answer);
    assert_eq!(all["1"], expected);
    assert_eq!(
        all["2"],
        json!({ "google_verification_status": null, "google_verification_message": null })
    );
    let ids = r#"["TG9jYXRpb246MQ=="]"#;
    assert_eq!(
        api.asked,
        [format!("/locations-by-ids ids={ids} locationIds={ids}")]
    );
}

#[test]
fn an_id_left_out_of_a_batch_that_may_have_been_cut_short_is_not_missing() {
    let (api, asked) = (
        &mut Script::default(),
        targets(Kind::Location, &["1", "2", "3"]),
    );
    let mut showing = |ids: &[u8]| {
        let nodes = ids.iter().map(|id| json!({ "id": id })).collect();
        shown(read(api.answering([Ok(nodes)]), &asked))
    };
    assert_eq!(showing(&[]), json!({ "1": "NotFound" }));
    assert_eq!(showing(&[1, 3]), json!({ "1": {}, "3": {} }));
    assert_eq!(showing(&[1]), json!({ "1": {}, "2": "NotFound" }));
}

#[test]
fn a_review_left_out_of_a_batch_that_may_have_been_cut_short_is_not_missing() {
    let asked = targets(Kind::Review, &["a1", "a2"]);
    let all = read_once(&asked, Ok(json!({ "interactions": [{ "id": "a1" }] })));
    assert_eq!(all, json!({ "a1": {} }));
}

#[test]
fn a_social_post_or_channel_belongs_to_its_brand() {
    for kind in [Kind::SocialPost, Kind::SocialChannel] {
        let fields = object(json!({ "social_profile_id": "d1" }));
        let seen = Observation::new(key(kind, "e1"), None, fields);
        assert_eq!(seen.parent(), Some(key(Kind::Brand, "d1")), "{kind}");
    }
}

fn reviews(ids: &[&str]) -> Result<Value, ApiError> {
    Ok(json!({ "interactions": Value::from_iter(ids.iter().map(|id| json!({ "id": id }))) }))
}

#[test]
fn a_failure_stands_only_once_it_is_that_of_a_single_id() {
    for failure in [refused(), not_found(), Err(ApiError::Failed("500".into()))] {
        let api = &mut Script::default();
        let asked = targets(Kind::Review, &["a1", "a2", "a3"]);
        let errors = [0; 3].map(|_| read(api.answering([failure.clone()]), &asked).unwrap_err());
        assert_eq!(errors[..2], [const { ApiError::AskAgain }; 2]);
        assert_eq!(Err(errors[2].clone()), failure);
        assert_eq!(api.asked, [r#"/reviewDetails interactionIds=["a1"]"#]);
    }
}

#[test]
fn a_smaller_batch_is_kept_only_once_a_larger_one_was_twice_refused_for_no_id_of_its_own() {
    let (api, all) = (&mut Script::default(), ["a1", "a2", "a3"]);
    let asked = targets(Kind::Review, &all);
    for _ in 0..2 {
        read(api.answering([refused()]), &asked).unwrap_err();
        assert_eq!(
            api.asked,
            [r#"/reviewDetails interactionIds=["a1","a2","a3"]"#]
        );
        read(api.answering([reviews(&all[..2])]), &asked).unwrap();
        read(api.answering([reviews(&all[2..])]), &asked[2..]).unwrap();
    }
    read(api.answering([reviews(&all[..2])]), &asked).unwrap();
    assert_eq!(api.asked, [r#"/reviewDetails interactionIds=["a1","a2"]"#]);
}

#[test]
fn nothing_is_kept_of_ways_of_asking_that_all_failed() {
    let (api, asked) = (&mut Script::default(), targets(Kind::Listing, &["1:1"]));
    let errors = [0; 3].map(|_| read(api.answering([refused()]), &asked).unwrap_err());
    assert_eq!(errors[..2], [const { ApiError::AskAgain }; 2]);
    assert_eq!(Err(errors[2].clone()), refused());
    assert_eq!(*api.quirks(), Quirks::default());
}

fn sites(ids: &[u8]) -> Result<Value, ApiError> {
    Ok(ids
        .iter()
        .map(|id| json!({ "site": { "id": id } }))
        .collect())
}

#[test]
fn a_way_of_asking_changes_only_if_another_works_and_it_is_refused_again() {
    let asked = targets(Kind::Listing, &["1:1"]);
    for (third, query) in [(sites(&[1]), " listingType=premium"), (refused(), "")] {
        let api = &mut Script::default();
        for answer in [refused(), sites(&[1])] {
            assert_eq!(
                read(api.answering([answer]), &asked).unwrap_err(),
                ApiError::AskAgain
            );
        }
        let _ = read(api.answering([third]), &asked);
        read(api.answering([sites(&[1])]), &asked).unwrap();
        assert_eq!(api.asked, [format!("/locations/1/listings/premium{query}")]);
    }
}

#[test]
fn a_way_that_has_never_shown_a_site_does_not_prove_its_listing_gone() {
    let (api, asked) = (
        &mut Script::default(),
        targets(Kind::Listing, &["9:2", "9:3"]),
    );
    let mut read_after_refusals = || {
        for answer in [refused(), sites(&[1]), refused(), sites(&[1, 2])] {
            let _ = read(api.answering([answer]), &targets(Kind::Listing, &["1:1"]));
        }
        read(api.answering([sites(&[1])]), &asked)
    };
    // The refusals may have been stray ones, so the full way gets one more try.
    assert_eq!(read_after_refusals().unwrap_err(), ApiError::AskAgain);
    let all = shown(read_after_refusals());
    assert_eq!([&all["9:2"], &all["9:3"]], ["NotFound", "Unanswerable"]);
}

#[test]
fn a_name_for_the_ids_that_shows_nothing_is_not_adopted() {
    let (api, asked) = (&mut Script::default(), targets(Kind::Location, &["1"]));
    for answer in [
        refused(),
        Ok(json!([])),
        Ok(json!([{ "id": 1 }])),
        refused(),
    ] {
        assert_eq!(
            read(api.answering([answer]), &asked).unwrap_err(),
            ApiError::AskAgain
        );
    }
    read(api.answering([Ok(json!([]))]), &asked).unwrap();
    assert_eq!(
        api.asked,
        [r#"/locations-by-ids locationIds=["TG9jYXRpb246MQ=="]"#]
    );
}

#[test]
fn an_answer_has_what_it_found_or_missed_and_a_reply_knows_its_review() {
    let (review, reply, other) = (
        key(Kind::Review, "a1"),
        key(Kind::Reply, "b1"),
        key(Kind::Reply, "b2"),
    );
    let seen = Observation::new(reply.clone(), None, object(json!({ "parent_id": "a1" })));
    assert_eq!(seen.parent().as_ref(), Some(&review));
    let answer = Answer::complete(
        vec![seen],
        &[Target::new(review.clone())],
        Absence::NotFound,
    );
    assert_eq!(
        [reply, review, other].map(|key| answer.has(&key)),
        [true, true, false]
    );
}

#[test]
fn a_reply_is_removed_only_if_its_review_lists_its_replies() {
    let reply = [target(Kind::Reply, "b1", json!({ "parent_id": "a1" }))];
    for (reviews, expected) in [
        (json!([]), json!("NotFound")),
        (json!([{ "id": "a1", "responses": [] }]), json!("Removed")),
        (
            json!([{ "id": "a1", "responseCount": 0 }]),
            json!("Removed"),
        ),
        (json!([{ "id": "a1" }]), json!("Unanswerable")),
        (
            json!([{ "id": "a1", "responses": [], "totalResponses": 1 }]),
            json!("Unanswerable"),
        ),
        (
            json!([{ "id": "a1", "responses": [{ "id": "b1", "interactionStatus": "CREATED" }] }]),
            json!({ "parent_id": "a1", "status": "created" }),
        ),
    ] {
        let answer = Ok(json!({ "interactions": reviews }));
        assert_eq!(read_once(&reply, answer)["b1"], expected, "{reviews}");
    }
    let orphan = shown(read(&mut Script::default(), &targets(Kind::Reply, &["b1"])));
    assert_eq!(orphan["b1"], "Unanswerable");
}

#[test]
fn a_review_read_by_id_keeps_its_location_and_shows_which_replies_it_has_lost() {
    let mut review = Subject::new(key(Kind::Review, "a1"));
    let listing = |replies: &[&str], review: &Subject| {
        let replies: Value = replies.iter().map(|id| json!({ "id": id })).collect();
        let answer = json!({ "interactions": [{ "id": "a1", "responses": replies }] });
        let targets = [Target::of(review.record())];
        read(Script::default().answering([Ok(answer)]), &targets)
            .unwrap()
            .found
            .pop()
            .unwrap()
    };
    let location = "7001".parse().ok();
    review.observe(
        at(0),
        &Observation::new(review.key.clone(), location, object(json!({}))),
    );
    review.observe(at(100), &listing(&["b1", "b2"], &review));
    let later = listing(&["b2"], &review);
    assert_eq!(
        (later.location_id, review.record().location_id),
        (None, location)
    );
    assert_eq!(
        later.lost_children(review.record()),
        [key(Kind::Reply, "b1")].into()
    );
}

#[test]
fn listings_show_connections_and_one_is_missing_only_if_both_types_lack_it() {
    let listings = json!([
        { "site": { "id": 1, "url": "https://Maps.Google.com/x" }, "syncStatus": "SYNCED", "connectedAccountId": "c1" },
        { "site": { "id": 2, "url": "www.facebook.com" }, "syncStatus": "Napping", "connectedAccountId": null },
    ]);
    let (api, asked) = (&mut Script::default(), targets(Kind::Listing, &["7001:9"]));
    // The second time, the site is known not to be a premium one.
    for (other, last) in [(json!([]), "additional"), (listings.clone(), "premium")] {
        read(api.answering([Ok(listings.clone()), Ok(other)]), &asked).unwrap();
        assert_eq!(
            api.asked[1],
            format!("/locations/7001/listings/premium listingType={last}")
        );
    }
    let all = shown(read(
        api.answering([Ok(listings.clone()), Ok(listings)]),
        &asked,
    ));
    assert_eq!(all["7001:1"]["status"], "success");
    assert_eq!(all["7001:2"]["status"], "Napping");
    assert_eq!(all["7001:google"]["status"], "connected");
    assert_eq!(all["7001:facebook"]["status"], "disconnected");
    assert_eq!(all["7001:9"], "NotFound");
    assert_eq!(read_once(&asked, not_found())["7001:9"], "Unanswerable");
}

#[test]
fn the_second_listing_type_is_asked_for_only_if_the_first_lacks_a_target() {
    let of_site = |id: u8| Ok(json!([{ "site": { "id": id }, "syncStatus": "SYNCED" }]));
    let api = &mut Script::default();
    for (ids, calls) in [(&["1:1"][..], 1), (&["1:1", "1:2"], 2)] {
        api.answering([of_site(1), of_site(2)]);
        let all = shown(read(api, &targets(Kind::Listing, ids)));
        assert!(ids.iter().all(|id| all[id]["status"] == "success"));
        assert_eq!(api.asked.len(), calls);
    }
}

#[test]
fn only_a_credential_issue_means_reauthorizing() {
    let asked = targets(Kind::ConnectedAccount, &["c1"]);
    for (issue, status) in [
        (json!("EXPIRED"), "reauth_required"),
        (
            json!({ "issue": "CREDENTIALS_INVALIDATED" }),
            "reauth_required",
        ),
        (json!("CONNECTED_LOCATIONS_ISSUE"), "connectivity_issue"),
    ] {
        let node = json!({ "connectedAccountId": "c1", "status": "ConnectionIssue", "connectivityIssue": issue });
        assert_eq!(
            read_once(&asked, Ok(json!({ "details": node })))["c1"]["status"],
            status
        );
    }
    assert_eq!(read_once(&asked, not_found())["c1"], "NotFound");
}

#[test]
fn a_post_is_sought_on_both_routes_and_has_a_status_for_each_location() {
    let view = json!({
        "socialPostInfo": {
            "id": 88, "locationIds": [1, 2], "status": "SUCCESS",
            "message": [{ "site": "FACEBOOK", "message": "there" }, { "site": "GOOGLE", "message": "here" }],
        },
        "socialPostAnalyticsByLocationId": [{ "locationId": 2, "siteStats": [{ "site": "GOOGLE", "status": "ERROR" }] }],
    });
    let (api, asked) = (&mut Script::default(), targets(Kind::LocalPost, &["88:3"]));
    let all = shown(read(api.answering([refused(), Ok(view.clone())]), &asked));
    assert_eq!(
        all["88:1"],
        json!({ "post_id": "88", "status": "published", "content": "here" })
    );
    assert_eq!(
        (&all["88:2"]["status"], &all["88:3"]),
        (&json!("rejected"), &json!("NotFound"))
    );
    read(api.answering([not_found(), Ok(view)]), &asked).unwrap();
    assert!(read(api.answering([refused(), not_found()]), &asked).is_err());
    assert!(read(api.answering([not_found(), refused()]), &asked).is_err());
    assert_eq!(
        api.asked,
        [
            "/bulk-posts/U29jaWFsUG9zdDo4OA==",
            "/posts/U29jaWFsUG9zdDo4OA=="
        ]
    );
    assert_eq!(
        shown(read(api.answering([not_found(), not_found()]), &asked))["88:3"],
        "NotFound"
    );
}

#[test]
fn a_route_for_posts_that_fails_is_named_and_does_not_hide_the_other() {
    let (api, asked) = (&mut Script::default(), targets(Kind::LocalPost, &["88:1"]));
    let failed = |text: &str| ApiError::Failed(text.into());
    for (answers, text) in [
        (
            [not_found(), Err(failed("502"))],
            "502, from /bulk-posts/ID",
        ),
        ([Err(failed("502")), refused()], "502, from /posts/ID"),
    ] {
        let error = read(api.answering(answers), &asked).unwrap_err();
        assert_eq!(error, failed(text));
    }
    let view = json!({ "socialPostInfo": { "id": 88, "locationIds": [1] } });
    let found = read(api.answering([Err(failed("502")), Ok(view)]), &asked);
    assert_eq!(shown(found)["88:1"]["post_id"], "88");
}

#[test]
fn a_zero_in_the_overview_is_believed_only_once_the_meaning_of_its_end_date_is_known() {
    let id = "1:daily:2026-03-01";
    let counting = |api: &mut Script, counts: &[u8]| {
        let stats = |count| Ok(json!({ "stats": [{ "name": "new-reviews", "value": count }] }));
        let answer = read(
            api.answering(counts.iter().map(stats)),
            &targets(Kind::ReviewStats, &[id]),
        );
        let fields = shown(answer)[id].take();
        assert_eq!(api.asked.len(), counts.len());
        fields["new_reviews_in_period"].as_u64().unwrap()
    };
    for (counts, count, end_date) in [
        (&[2][..], 2, "2026-03-01"),
        (&[0, 3, 3], 0, "2026-03-01"),
        (&[0, 3, 0], 3, "2026-03-02"),
    ] {
        let api = &mut Script::default();
        assert_eq!(counting(api, &[0, 0]), 0);
        assert_eq!(counting(api, counts), count);
        assert_eq!(counting(api, counts), count);
        counting(api, &[0]);
        assert!(
            api.asked[0].ends_with(&format!("endDate={end_date}")),
            "{counts:?}"
        );
    }
}

#[test]
fn the_overviews_rating_is_taken_for_the_periods_only_once_it_is_shown_not_to_be_all_time() {
    let id = "1:daily:2026-03-01";
    for (of_empty_day, expected) in [(0.0, json!(4.1235)), (4.123_456, Value::Null)] {
        let api = &mut Script::default();
        let mut average = |new: u8, rating: f64| {
            let stats = [
                ("new-reviews", new.into()),
                ("total-reviews", 9.0),
                ("overall-rating", rating),
            ];
            let stats = stats.map(|(name, value)| json!({ "name": name, "value": value }));
            api.answering(vec![Ok(json!({ "stats": stats })); 2]);
            shown(read(api, &targets(Kind::ReviewStats, &[id])))[id]["average_rating"].take()
        };
        assert_eq!(average(0, of_empty_day), 0);
        assert_eq!(average(2, 4.123_456), Value::Null);
        assert_eq!(average(2, 4.123_456), expected);
    }
}

#[test]
fn an_overview_whose_rating_is_not_trusted_clears_the_average_of_an_earlier_one() {
    let day = targets(Kind::ReviewStats, &["1:daily:2026-03-01"]);
    let (api, mut period) = (&mut Script::default(), Subject::new(day[0].key.clone()));
    for (second, new, average) in [(0, 0, Some(&json!(0))), (100, 1, None)] {
        let stats = [("new-reviews", new), ("overall-rating", 4)];
        let stats = stats.map(|(name, value)| json!({ "name": name, "value": value }));
        api.answering(vec![Ok(json!({ "stats": stats })); 2]);
        period.observe(at(second), &read(api, &day).unwrap().found[0]);
        assert_eq!(period.record().state.get("average_rating"), average);
    }
}

#[test]
fn a_replica_that_lacks_todays_review_teaches_nothing_about_the_end_date() {
    let stats = |(new, total): (u8, u8)| {
        let stat = |name, value| json!({ "name": name, "value": value });
        Ok(json!({ "stats": [stat("new-reviews", new), stat("total-reviews", total)] }))
    };
    let (api, yesterday) = (
        &mut Script::default(),
        targets(Kind::ReviewStats, &["1:daily:2026-03-01"]),
    );
    api.answering([(0, 5), (1, 6), (0, 5)].map(stats));
    assert!(matches!(read(api, &yesterday), Err(ApiError::Failed(_))));

    api.answering([(0, 5), (1, 6), (1, 6)].map(stats));
    let fields = shown(read(api, &yesterday))["1:daily:2026-03-01"].take();
    assert_eq!(fields["new_reviews_in_period"], 0);

    // Totals that agree are no sign of lag.
    for (overviews, count) in [([(0, 7), (1, 8), (0, 8)], 1), ([(0, 7), (1, 8), (2, 9)], 0)] {
        let answer = read(
            Script::default().answering(overviews.map(stats)),
            &yesterday,
        );
        let fields = shown(answer)["1:daily:2026-03-01"].take();
        assert_eq!(fields["new_reviews_in_period"], count, "{overviews:?}");
    }

    // This is a location's first review on a lagging replica, or a total of the range alone. Only
    // the latter happens for another period too.
    let api = &mut Script::default();
    let overviews = || [(0, 0), (1, 1), (0, 0)].map(stats);
    for _ in 0..2 {
        let answer = read(api.answering(overviews()), &yesterday);
        assert!(matches!(answer, Err(ApiError::Failed(_))));
    }
    let another = targets(Kind::ReviewStats, &["1:daily:2026-02-20"]);
    let fields = shown(read(api.answering(overviews()), &another));
    assert_eq!(fields["1:daily:2026-02-20"]["new_reviews_in_period"], 1);
}

#[test]
fn a_period_that_rest_cannot_give_has_no_figures() {
    let asked = targets(Kind::ReviewStats, &["1:weekly:2026-02-23"]);
    let api = &mut Script::default();
    assert_eq!(
        read(api.answering([not_found()]), &asked).err(),
        not_found().err()
    );
    assert!(api.asked[0].ends_with("startDate=2026-02-23 endDate=2026-03-01"));
    let fields =
        json!({ "period": "2026-02-23", "granularity": "weekly", "status": "unavailable" });
    assert_eq!(asked[0].placeholder().unwrap().fields, object(fields));
}

#[test]
fn social_records_are_mapped() {
    let brand = json!({ "id": "d1", "profileName": "Bakery", "timezone": { "tzCode": "UTC" } });
    let expected = json!({ "d1": { "name": "Bakery", "timezone": "UTC" } });
    assert_eq!(
        read_once(&targets(Kind::Brand, &["d1"]), Ok(brand)),
        expected
    );

    let of_brand = |kind| [target(kind, "e1", json!({ "social_profile_id": "d1" }))];
    let channels = json!({ "socialConnected": [{ "id": "e1", "archived": true }, { "id": "e2" }] });
    let all = read_once(&of_brand(Kind::SocialChannel), Ok(channels));
    assert_eq!(
        [&all["e1"]["status"], &all["e2"]["status"]],
        ["archived", "connected"]
    );

    let channels =
        json!([{ "platform": "TWITTER", "status": "FAILED" }, 7, { "platform": "FACEBOOK" }]);
    let post = json!({ "status": "PUBLISHED", "connectedChannels": channels });
    let items = json!([{ "platform": "facebook" }, { "platform": "twitter", "status": "error" }]);
    let expected = json!({ "status": "published", "social_profile_id": "d1", "items": items });
    assert_eq!(
        read_once(&of_brand(Kind::SocialPost), Ok(post))["e1"],
        expected
    );
}

#[test]
fn records_share_a_call_when_one_response_has_both() {
    let plain = |kind, id| target(kind, id, json!({}));
    let channel = |id, brand| {
        target(
            Kind::SocialChannel,
            id,
            json!({ "social_profile_id": brand }),
        )
    };
    for (a, b, shared) in [
        (plain(Kind::Review, "1"), plain(Kind::Reply, "2"), true),
        (plain(Kind::Review, "1"), plain(Kind::Location, "1"), false),
        (
            plain(Kind::Listing, "1:2"),
            plain(Kind::Connection, "1:google"),
            true,
        ),
        (
            plain(Kind::Listing, "1:2"),
            plain(Kind::Listing, "2:2"),
            false,
        ),
        (channel("1", "d1"), channel("2", "d1"), true),
        (channel("1", "d1"), channel("2", "d2"), false),
    ] {
        assert_eq!(Reader::shares_call(&a, &b), shared, "{} {}", a.key, b.key);
    }
}

#[test]
fn a_state_over_100_kib_is_refused_by_id() {
    let sized = |bytes: usize| {
        let fields = object(json!({ "content": "x".repeat(bytes - 14) }));
        Observation::new(key(Kind::Review, "a1"), None, fields).check_size()
    };
    assert_eq!(sized(102_400), Ok(()));
    assert_eq!(sized(102_401).unwrap_err().what, "review a1");
}

#[test]
fn every_field_that_a_customer_can_edit_is_mapped_and_one_without_a_value_is_left_out() {
    let node = json!({
        "id": 1, "tagline": "Fresh", "bookingUrl": "", "additionalPhones": [], "videos": ["v"],
        "serviceArea": { "businessType": "BOTH", "regionCode": null }, "yearOfIncorporation": 1999,
        "placeActionLinks": [{ "placeActionType": "FOOD", "uri": "u", "submissionStatus": "success" }],
        "locationPhotos": [{ "type": "LOGO", "url": "p", "fileSize": 4 }],
        "customAttributes": [{ "name": "wifi", "value": ["true"] }, { "name": "unset", "value": [] }],
    });
    let expected = json!({
        "tagline": "Fresh", "booking_url": null, "additional_phones": null, "videos": ["v"],
        "service_area": { "business_type": "BOTH" }, "year_of_incorporation": 1999,
        "place_action_links": [{ "place_action_type": "FOOD", "uri": "u" }],
        "location_photos": [{ "type": "LOGO", "url": "p" }],
        "custom_attributes": [{ "name": "wifi", "value": ["true"] }],
    });
    assert_eq!(
        read_once(&targets(Kind::Location, &["1"]), Ok(json!([node])))["1"],
        expected
    );

    // Each of the kind's fields is read from the vendor's field of the same name.
    for field in Kind::Location
        .fields()
        .iter()
        .skip_while(|field| **field != "tagline")
    {
        let mut words = field.split('_');
        let first = words.next().unwrap().to_owned();
        let name = words.fold(first, |name, word| {
            name + &word[..1].to_uppercase() + &word[1..]
        });
        let shown = read_once(
            &targets(Kind::Location, &["1"]),
            Ok(json!([{ "id": 1, name: null }])),
        );
        assert_eq!(shown["1"], json!({ *field: null }));
    }
}
