//! Tells one mirror from another.
//!
//! A label is only a name, and can be used again. Each life of an account has an id as well, which
//! its backups and SQL copies carry, so that nothing replaces what is another's.

use std::fmt;

use mirror_model::{Account, Time};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const BYTES: usize = 16;

/// Names one life of one account. It survives a restore.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MirrorId(String);

impl MirrorId {
    pub(super) fn random() -> Self {
        let mut bytes = [0; BYTES];
        getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
        Self(hex::encode(bytes))
    }

    /// The id of a mirror from before there were ids. Its old backups give the same one.
    pub(super) fn derived(account: &Account, feed_began_at: Time) -> Self {
        let digest = Sha256::digest(format!("{account} {feed_began_at}"));
        Self(hex::encode(&digest[..BYTES]))
    }
}

impl From<String> for MirrorId {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for MirrorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
