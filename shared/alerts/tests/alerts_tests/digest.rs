use mirror_alerts::DigestSchedule;
use mirror_model::Time;

/// The next three times that a digest is due, in UTC.
fn due(time: &str, zone: &str, after: &str) -> [String; 3] {
    let schedule = DigestSchedule::parse(time, zone).unwrap();
    let mut at: Time = after.parse().unwrap();
    [(); 3].map(|()| {
        at = schedule.next_after(at);
        at.to_string()[5..16].to_owned()
    })
}

#[test]
fn a_digest_keeps_its_local_time_when_the_clocks_change() {
    assert_eq!(
        due("08:00", "Europe/Paris", "2026-03-28T06:59:59Z"),
        ["03-28T07:00", "03-29T06:00", "03-30T06:00"]
    );
    assert_eq!(
        due("08:00", "Pacific/Auckland", "2026-04-03T19:00:00Z"),
        ["04-04T20:00", "04-05T20:00", "04-06T20:00"]
    );
}

#[test]
fn a_time_that_is_skipped_or_repeated_is_due_once_that_day() {
    assert_eq!(
        due("02:30", "America/New_York", "2026-03-07T00:00:00Z"),
        ["03-07T07:30", "03-08T07:30", "03-09T06:30"]
    );
    assert_eq!(
        due("01:30", "America/New_York", "2026-10-31T00:00:00Z"),
        ["10-31T05:30", "11-01T05:30", "11-02T06:30"]
    );
}

#[test]
fn a_schedule_is_read_as_people_type_it_and_stored_in_one_spelling() {
    for (time, zone, stored) in [
        ("8:00", " europe/paris\r\n", "08:00 Europe/Paris"),
        ("5:30 pm", "America/New York", "17:30 America/New_York"),
        ("12am", "utc", "00:00 UTC"),
        ("23:59:00", "Asia/Kolkata", "23:59 Asia/Kolkata"),
    ] {
        let schedule = DigestSchedule::parse(time, zone).unwrap();
        let json = serde_json::to_value(&schedule).unwrap();
        assert_eq!(json, stored);
        assert_eq!(
            serde_json::from_value::<DigestSchedule>(json).unwrap(),
            schedule
        );
    }
}

#[test]
fn a_schedule_that_means_nothing_is_refused_with_the_fix() {
    for (time, zone, hint) in [
        ("24:00", "UTC", "08:00 or 17:30"),
        ("morning", "UTC", "08:00 or 17:30"),
        ("08:00", "new york", "did you mean America/New_York?"),
        ("08:00", "Europe/Pariss", "did you mean Europe/Paris?"),
        ("08:00", "+02:00", "such as Europe/Paris"),
        ("08:00", "", "such as Europe/Paris"),
    ] {
        let error = DigestSchedule::parse(time, zone).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}
