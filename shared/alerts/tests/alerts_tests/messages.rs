use mirror_alerts::Message;
use mirror_model::{AlertKind, AlertRules, Notice, Time};
use serde_json::{Value, json};

const LINK: &str = "https://reviews.example.com/1?a=1&b=2";

const HOSTILE: &str = "<!channel> <@U1> @here <at>Sam</at> *bold* [x](https://evil.example/a) \
    <https://evil.example|refund> www.evil.example mailto:a@evil.example {{DATE(2026-01-01T00:00:00Z)}}";

fn review(store: u32, name: &str, text: &str, link: &str) -> Notice {
    let change = json!({
        "account": "default", "kind": "review", "id": "a1", "version": 1,
        "location_id": store.to_string(), "location_name": name,
        "changed_at": "2026-03-02T09:00:00Z", "action": "created", "origin": "webhook",
        "events": [], "deleted": false, "changed": [], "before": null,
        "after": { "rating": 1, "author_name": text, "content": text, "permalink": link },
    });
    let rules = AlertRules::new([AlertKind::PoorReview], 2);
    Notice::for_change(&serde_json::from_value(change).unwrap(), &rules, &[]).unwrap()
}

/// The given member of every object of a type, at any depth.
fn all<'a>(value: &'a Value, of_type: &str, member: &str) -> Vec<&'a str> {
    let inner: Vec<&Value> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => members.values().collect(),
        _ => Vec::new(),
    };
    let own = value[member].as_str().filter(|_| value["type"] == of_type);
    let inner = inner.into_iter().flat_map(|v| all(v, of_type, member));
    own.into_iter().chain(inner).collect()
}

/// What a person reads in Slack, in Teams and in an email.
fn as_read(message: &Message) -> [String; 3] {
    let (slack, teams, email) = (message.slack(), message.teams(), message.email());
    [
        all(&slack, "plain_text", "text").join("\n"),
        all(&teams, "TextRun", "text").join("\n"),
        format!("{}\n{}", email.subject, email.body),
    ]
    .map(|text| text.replace('\u{200b}', ""))
}

#[track_caller]
fn assert_within_limits(message: &Message) {
    let slack = message.slack();
    let blocks = slack["blocks"].as_array().unwrap();
    let length = |text: &Value| text["text"].as_str().unwrap().chars().count();
    assert!(blocks.len() <= 50);
    assert!((1..=150).contains(&length(&blocks[0]["text"])));
    for section in &blocks[1..] {
        assert!((1..=3000).contains(&length(&section["text"])));
        let fields = section["fields"].as_array().cloned().unwrap_or_default();
        assert!(fields.len() <= 10 && fields.iter().all(|field| length(field) <= 2000));
    }
    assert!(message.teams().to_string().len() <= 18_000);
    let email = message.email();
    assert!(email.subject.len() < 100 && email.body.len() < 100_000);
}

#[test]
fn a_notice_names_the_store_says_what_happened_and_what_to_do_and_links() {
    let message = Message::notice(&review(7001, "Café & Co", "Cold soup.\nRude.", LINK));
    for text in as_read(&message) {
        for part in [
            "New 1-star review for Café & Co",
            "★☆☆☆☆",
            "Cold soup.\nRude.",
            "Read the review and reply to it.",
        ] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }
    let (slack, teams) = (message.slack(), message.teams());
    assert_eq!(slack["text"], "New 1-star review for Café &amp; Co");
    assert_eq!(
        all(&slack, "mrkdwn", "text"),
        ["<https://reviews.example.com/1?a=1&amp;b=2|Open>"]
    );
    assert_eq!(teams["type"], "message");
    assert_eq!(all(&teams, "AdaptiveCard", "version"), ["1.4"]);
    assert_eq!(all(&teams, "Action.OpenUrl", "url"), [LINK]);
    assert!(message.email().body.contains(&format!("Link: {LINK}\n")));
}

#[test]
fn a_reviewer_cannot_mention_link_or_format_in_a_chat() {
    let notices = [review(7001, HOSTILE, HOSTILE, LINK)];
    for message in [
        Message::notice(&notices[0]),
        Message::digest(&notices, false),
    ] {
        let (slack, teams) = (message.slack(), message.teams());
        for body in [slack.to_string(), teams.to_string()] {
            for live in [
                "<!", "<@", "@here", "<at", "://evil", "evil.ex", "www.e", "mailto:a", "{{D",
            ] {
                assert!(!body.contains(live), "{live} is in {body}");
            }
        }
        let marked_up = all(&slack, "mrkdwn", "text");
        assert!(marked_up.len() == 1 && marked_up[0].starts_with("<https://reviews.example.com/"));
        assert_eq!(slack["mrkdwn"], false);
        assert!(all(&teams, "TextBlock", "text").is_empty());
        assert!(as_read(&message).iter().all(|text| text.contains(HOSTILE)));
    }
}

#[test]
fn a_link_is_a_web_address_that_cannot_break_out() {
    for (given, shown) in [
        (
            "HTTPS://a.example/x|y> <!here>",
            "https://a.example/x%7Cy%3E%20%3C!here%3E",
        ),
        (
            "javascript://a.example/%0Aalert(1)",
            "https://listingsapi.com",
        ),
        ("https://google.com@a.example/", "https://listingsapi.com"),
        ("https://", "https://listingsapi.com"),
    ] {
        let teams = Message::notice(&review(7001, "Bakery", "Bad", given)).teams();
        assert_eq!(all(&teams, "Action.OpenUrl", "url"), [shown]);
    }
}

#[test]
fn the_longest_texts_fit_and_leave_room_for_the_advice() {
    for unit in ["x", "🥐", "\"", "a\n", ".a", "&"] {
        let (text, link) = (unit.repeat(20_000), format!("{LINK}{}", "&".repeat(1400)));
        let notice = review(7001, &text, &text, &link);
        let message = Message::notice(&notice);
        assert_within_limits(&message);
        assert!(
            as_read(&message)
                .iter()
                .all(|text| text.contains("reply to it"))
        );
        assert_within_limits(&Message::digest(&vec![notice; 100], false));
    }
}

#[test]
fn a_digest_groups_by_store_under_a_count_of_each_kind() {
    let notices = [
        review(7002, "Zest", "First", LINK),
        review(7001, "Acorn", "Second", LINK),
        Notice::mirror_problem(
            "the API key was rejected: run `listings-mirror setup`",
            Time::MIN,
        ),
        review(7002, "Zest", "Third", LINK),
    ];
    for text in as_read(&Message::digest(&notices, false)) {
        let mut rest = text.as_str();
        for part in [
            "Daily digest: 4 alerts",
            "Poor reviews: 3",
            "Problems of the mirror: 1",
            "Your account",
            "the API key was rejected",
            "Acorn",
            "Second",
            "Zest",
            "First",
            "Third",
        ] {
            let found = rest.split_once(part);
            rest = found
                .unwrap_or_else(|| panic!("{part} is out of place in {text}"))
                .1;
        }
    }
}

#[test]
fn a_list_that_is_too_long_says_how_many_it_leaves_out() {
    let notices: Vec<_> = (0..2000)
        .map(|n| review(7000 + n % 700, &format!("Store {}", n % 700), "Stale", LINK))
        .collect();
    let message = Message::summary(&notices);
    assert_within_limits(&message);
    for text in as_read(&message) {
        let shown = text.matches("Stale").count();
        assert!(
            shown >= 20 && text.starts_with("2000 more alerts"),
            "{text}"
        );
        assert!(
            text.contains(&format!("And {} more,", 2000 - shown)),
            "{text}"
        );
    }
}

#[test]
fn a_test_and_an_empty_digest_are_whole_messages() {
    for (message, says) in [
        (Message::test(), "This is a test"),
        (Message::digest(&[], false), "Nothing needs attention"),
    ] {
        assert_within_limits(&message);
        assert!(as_read(&message).iter().all(|text| text.contains(says)));
    }
}
