use mirror_signature::{Secret, Signature};
use proptest::prelude::*;

use super::*;

const NOW: i64 = 1_790_000_000_123;

fn message(bytes: &[u8]) -> Message {
    let secret = Secret::new("test-secret").unwrap();
    let signature = Signature::parse(secret.sign(bytes)).unwrap();
    Message::new(secret.verify(bytes, &signature).unwrap(), NOW)
}

fn assert_survives(bytes: &[u8]) {
    let message = message(bytes);
    let refused = |c: char| {
        matches!(
            u32::from(c),
            0..=8 | 0xB | 0xC | 0xE..=0x1F | 0xFFFE | 0xFFFF
        )
    };
    assert!(!message.body().is_empty() && !message.body().contains(refused));
    let received = decode(message.body(), |name| message.attribute(name)).unwrap();
    assert_eq!(received.bytes, bytes);
    assert_eq!(received.received_at_ms, Some(NOW));
}

fn decode_with(name: &str, value: &'static str) -> Result<Received, DecodeError> {
    decode("{}", |asked| (asked == name).then_some(value))
}

#[test]
fn text_travels_as_itself_under_the_stored_attribute_names() {
    let message = message("Très bon 😊\r\n".as_bytes());
    assert_eq!(message.body(), "Très bon 😊\r\n");
    assert_eq!(
        message.attributes().collect::<Vec<_>>(),
        [
            ("format", "1"),
            ("body_encoding", "utf8"),
            ("received_at_ms", "1790000000123")
        ]
    );
}

#[test]
fn hash_is_of_the_raw_bytes_not_of_their_encoding() {
    assert_eq!(
        message(b"\0").hash(),
        "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d"
    );
}

#[test]
fn bodies_that_sqs_refuses_survive() {
    for text in ["", "\u{FFFE}", "a\u{FFFF}b"] {
        assert_survives(text.as_bytes());
    }
    for byte in 0..=u8::MAX {
        assert_survives(&[byte]);
    }
}

#[test]
fn hand_made_message_needs_no_attributes() {
    let received = decode("{}", |_| None).unwrap();
    assert_eq!(received.bytes, b"{}");
    assert_eq!(received.received_at_ms, None);
}

#[test]
fn newer_format_is_told_apart_from_a_broken_message() {
    assert_eq!(decode_with("format", "2"), Err(DecodeError::NewerFormat(2)));
    assert_eq!(
        decode_with("body_encoding", "base64"),
        Err(DecodeError::Base64)
    );
    for name in ["format", "body_encoding", "received_at_ms"] {
        let error = decode_with(name, "yesterday").unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn a_further_account_s_message_has_its_label_and_a_format_of_its_own() {
    for label in ["cafe".to_owned(), "x".repeat(63), "x".repeat(64)] {
        let message = message(b"{}").for_account(&label);
        let attribute = |name: &str| message.attribute(name);
        assert_eq!(attribute("format"), Some("2"));
        assert_eq!(account_of(attribute), Some(&*label));
        assert_eq!(decode(message.body(), attribute).unwrap().bytes, b"{}");
        assert!(message.group().len() <= 128 && message.group().starts_with(&label));
    }
}

proptest! {
    #[test]
    fn any_bytes_survive_the_queue(bytes: Vec<u8>) {
        assert_survives(&bytes);
    }

    #[test]
    fn any_text_survives_the_queue(text: Vec<char>) {
        assert_survives(String::from_iter(text).as_bytes());
    }
}
