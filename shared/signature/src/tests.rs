use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

// Computed with `openssl dgst -sha256 -hmac test-secret`.
const CHALLENGE: &[u8] = br#"{"event":"endpoint.verification","nonce":"abc123"}"#;
const CHALLENGE_HEADER: &str = "sha256=ngtuT5DaCKejI2oU/GBHK65vmRMGzrzK+3eceOn3tRI=";
const CHALLENGE_ANSWER: &str = "67b68f3e7d0e4f70119a27f098626431179cef81f5015f91c2da54a8df04bf67";

fn secret() -> Secret {
    Secret::new("test-secret").unwrap()
}

fn signature_of(body: &[u8]) -> Signature {
    Signature::parse(secret().sign(body)).unwrap()
}

fn answer(body: &[u8]) -> Option<String> {
    secret().handshake_answer(secret().verify(body, &signature_of(body)).unwrap())
}

#[test]
fn signature_and_handshake_match_the_known_vector() {
    assert_eq!(secret().sign(CHALLENGE), CHALLENGE_HEADER);
    assert_eq!(answer(CHALLENGE).as_deref(), Some(CHALLENGE_ANSWER));
}

#[test]
fn what_is_verified_is_the_body_itself() {
    let verified = secret().verify(CHALLENGE, &signature_of(CHALLENGE));
    assert_eq!(verified.unwrap().bytes(), CHALLENGE);
}

#[test]
fn pasted_secret_is_trimmed_and_a_blank_one_refused() {
    let pasted = Secret::new(" test-secret\r\n").unwrap();
    assert_eq!(pasted.sign(CHALLENGE), CHALLENGE_HEADER);
    assert_eq!(Secret::new(" \r\n").unwrap_err(), BlankSecret);
}

#[test]
fn debug_shows_neither_secret_nor_body() {
    let verified = secret().verify(CHALLENGE, &signature_of(CHALLENGE));
    assert!(!format!("{:?}", secret()).contains("test-secret"));
    assert_eq!(format!("{verified:?}"), "Ok(Verified(50 bytes))");
}

#[test]
fn another_secret_does_not_verify() {
    let other = Secret::new("other-secret").unwrap();
    let outcome = other.verify(CHALLENGE, &signature_of(CHALLENGE));
    assert_eq!(outcome.unwrap_err(), Mismatch);
}

#[test]
fn truncated_bare_or_hex_signatures_are_malformed() {
    let hex = format!("sha256={CHALLENGE_ANSWER}");
    let (truncated, bare) = (&CHALLENGE_HEADER[..31], &CHALLENGE_HEADER[7..]);
    for header in ["", "sha256=", truncated, bare, &hex] {
        assert!(Signature::parse(header).is_err(), "{header}");
    }
}

#[test]
fn only_a_challenge_with_a_nonce_is_answered() {
    assert_eq!(answer(br#"{"event":"profile.created","nonce":"a"}"#), None);
    assert_eq!(answer(br#"{"event":"endpoint.verification"}"#), None);
    assert_eq!(answer(b"not json"), None);
}

proptest! {
    #[test]
    fn no_altered_byte_passes_verification(
        mut body in prop::collection::vec(any::<u8>(), 1..300),
        at: Index,
        flip in 1..=u8::MAX,
    ) {
        let signature = signature_of(&body);
        prop_assert!(secret().verify(&body, &signature).is_ok());
        *at.get_mut(&mut body) ^= flip;
        prop_assert!(secret().verify(&body, &signature).is_err());
    }

    #[test]
    fn no_altered_header_passes_verification(at: Index, flip in 1..=u8::MAX) {
        let mut header = CHALLENGE_HEADER.as_bytes().to_vec();
        *at.get_mut(&mut header) ^= flip;
        let passes = Signature::parse(header).is_ok_and(|s| secret().verify(CHALLENGE, &s).is_ok());
        prop_assert!(!passes);
    }
}
