//! Ids, names and times as people and the vendor write them.

use std::time::Duration;

use mirror_model::{Account, DAY, Families, Family, Kind, RecordKey, SECOND, Time};

use crate::support::at;

#[test]
fn every_spelling_of_an_id_gives_the_stored_one() {
    for (kind, typed, stored) in [
        (Kind::Location, " 7001.0 ", "7001"),
        (Kind::Location, "TG9jYXRpb246NzAwMQ", "7001"),
        (
            Kind::Listing,
            "TG9jYXRpb246NzAwMQ==:U2l0ZTo0Mg==",
            "7001:42",
        ),
        (Kind::Connection, "7001: Google", "7001:google"),
        (Kind::LocalPost, "88:7001", "88:7001"),
        (Kind::Review, "0B6C-AF", "0b6c-af"),
        (Kind::Review, "Not_Hex", "Not_Hex"),
        (
            Kind::ReviewStats,
            "7001:Weekly:2026-03-02T00:00:00Z",
            "7001:weekly:2026-03-02",
        ),
    ] {
        assert_eq!(RecordKey::parse(kind, typed).unwrap().id, stored);
    }
}

#[test]
fn a_wrong_id_is_answered_with_the_right_form() {
    for (kind, typed, form) in [
        (Kind::Location, "U2l0ZTo0Mg==", "a number such as"),
        (Kind::Listing, "7001", "LOCATION:SITE"),
        (Kind::Connection, "7001:a b", "LOCATION:PLATFORM"),
        (Kind::LocalPost, "88", "POST:LOCATION"),
        (Kind::ReviewStats, "7001:hourly:2026-03-02", ":daily:"),
        (Kind::Review, "../x", "a UUID"),
        (Kind::Review, "", "a UUID"),
        (Kind::Review, &"a".repeat(129), "a UUID"),
    ] {
        let error = RecordKey::parse(kind, typed).unwrap_err().to_string();
        assert!(error.contains(form), "{error}");
    }
}

#[test]
fn a_name_may_be_plural_or_in_any_case_and_a_slip_gets_a_suggestion() {
    assert_eq!(" Replies".parse(), Ok(Kind::Reply));
    assert_eq!("local-post".parse(), Ok(Family::LocalPosts));
    let error = |typed: &str| typed.parse::<Kind>().unwrap_err().to_string();
    assert!(error("reveiw").contains("did you mean review?"));
    assert!(!error("pizza").contains("did you mean"));
}

#[test]
fn families_bring_the_locations_that_they_need() {
    let on = |text: &str| {
        let families: Families = text.parse().unwrap();
        assert!(!families.is_empty());
        Vec::from_iter(Family::ALL.iter().copied().filter(|f| families.has(*f)))
    };
    assert_eq!(on("Reviews, "), [Family::Locations, Family::Reviews]);
    assert_eq!(on("social"), [Family::Social]);
    assert_eq!(on(" ALL"), Family::ALL);
    assert!(Families::default().is_empty());
}

#[test]
fn an_account_label_cannot_reach_into_another_key() {
    let label = |text: &str| text.parse::<Account>().map(|it| it.to_string()).ok();
    assert_eq!(label(" Acme_1 ").as_deref(), Some("acme_1"));
    assert_eq!(label("acme#review"), None);
}

#[test]
fn a_time_is_read_in_any_zone_and_written_at_one_width() {
    for text in [
        "2026-03-02T12:00:00Z",
        "2026-03-02T13:00+01:00",
        "2026-03-02 12:00:00 UTC",
        " 2026-03-02T12:00:00.000400 ",
    ] {
        let time: Time = text.parse().unwrap();
        assert_eq!(time.to_string(), "2026-03-02T12:00:00.000Z");
    }
    assert_eq!("2026-03-02".parse(), Ok(at(0) - DAY / 2));
    assert!("02/03/2026".parse::<Time>().is_err());
}

#[test]
fn arithmetic_on_times_stops_at_their_ends() {
    assert_eq!(at(0) + Duration::MAX, Time::MAX);
    assert_eq!(at(0) - Duration::MAX, Time::MIN);
    assert_eq!(at(7).since(at(2)), SECOND * 5);
    assert_eq!(at(2).since(at(7)), Duration::ZERO);
    assert_eq!(at(0).next().millis(), at(0).seconds() * 1000 + 1);
}
