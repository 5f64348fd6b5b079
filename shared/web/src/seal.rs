//! Hides text from whoever carries it, and shows whether it has been altered.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

#[derive(Clone)]
pub(crate) struct Seal(LessSafeKey);

impl Seal {
    /// `secret` must be random.
    pub(crate) fn new(secret: &str) -> Self {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(secret));
        Self(LessSafeKey::new(
            key.expect("a SHA-256 is as long as a key"),
        ))
    }

    /// The same text is sealed differently each time. It opens only for the same `purpose`.
    pub(crate) fn close(&self, purpose: &str, text: &str) -> String {
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).expect("the operating system gives random bytes");
        let (mut sealed, once) = (
            text.as_bytes().to_vec(),
            Nonce::assume_unique_for_key(nonce),
        );
        (self
            .0
            .seal_in_place_append_tag(once, Aad::from(purpose), &mut sealed))
        .expect("the text is far below the cipher's limit");
        URL_SAFE_NO_PAD.encode([&nonce, &sealed[..]].concat())
    }

    pub(crate) fn open(&self, purpose: &str, sealed: &str) -> Option<String> {
        let mut bytes = URL_SAFE_NO_PAD.decode(sealed.trim()).ok()?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let text = self.0.open_in_place(nonce, Aad::from(purpose), sealed);
        String::from_utf8(text.ok()?.to_vec()).ok()
    }
}

/// It compares hashes, so its time does not show how much of a guess was right.
pub(crate) fn same_secret(given: &str, expected: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(expected)
}
