//! What is stored of the mirror's account, and how that is put to a person.

use std::collections::{BTreeMap, BTreeSet};

use mirror_model::{Dialect, HOUR, MINUTE, SECOND, Time, redate};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::dated::Dated;
use crate::status::Problem;
use crate::store::doc::Doc;
use crate::store::{Store, StoreResult};

/// `sync` may run with another key than `serve` has, so a few are remembered.
const KEYS_KEPT: usize = 4;

/// A check that has failed for this long is a problem, and no longer a blip.
const CHECK_FAILING_FOR: std::time::Duration = SECOND.saturating_mul(8);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    /// The vendor's id for the account, as REST gives it.
    pub(crate) account: Option<String>,
    /// Other ids with which webhooks about the account's own records have come. That the two
    /// sides use the same id is only inferred.
    pub(super) webhook_accounts: BTreeSet<String>,
    /// The id on the latest webhook that was taken, unless that has always been `account`.
    pub(super) last_sender: Option<String>,
    /// The account whose webhooks are being quarantined, until one of our own arrives.
    pub(super) stranger: Option<String>,
    /// When that last ended. A stranger's webhook from before then is only being replayed.
    pub(super) stranger_left_at: Time,
    #[serde(skip_serializing_if = "is_plain")]
    pub(crate) dialect: Dialect,
    /// By fingerprint.
    keys: BTreeMap<String, KeyCheck>,
}

fn is_plain(dialect: &Dialect) -> bool {
    *dialect == Dialect::default()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct KeyCheck {
    finding: Finding,
    /// When a check first, and last, came to this sort of finding.
    first_at: Time,
    last_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Finding {
    /// The key may be used. `account` is unset if there is nothing to pin yet.
    Own { account: Option<String> },
    Foreign {
        key_account: Option<String>,
        mirror_account: Option<String>,
    },
    /// The vendor did not answer.
    Unknown { error: String },
}

impl Dated for Identity {
    fn redate(&mut self, ledger: &Ledger) {
        let now = ledger.now();
        redate([&mut self.stranger_left_at], now);
        for check in self.keys.values_mut() {
            redate([&mut check.first_at, &mut check.last_at], now);
        }
    }
}

impl Identity {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "identity").await
    }

    pub(crate) fn is_own(&self, key: &str) -> bool {
        matches!(self.finding(key), Some(Finding::Own { .. }))
    }

    pub(crate) fn is_foreign(&self, key: &str) -> bool {
        matches!(self.finding(key), Some(Finding::Foreign { .. }))
    }

    fn finding(&self, key: &str) -> Option<&Finding> {
        Some(&self.keys.get(key)?.finding)
    }

    /// The id that the account's webhooks carry.
    pub(crate) fn webhook_account(&self) -> Option<&String> {
        self.last_sender.as_ref().or(self.account.as_ref())
    }

    /// When to check a key, unless it is known for good to be the account's. The longer a finding
    /// has stood, the longer the wait, and a `sync` ends it.
    pub(crate) fn check_due(&self, key: &str, synced_at: Option<Time>) -> Option<Time> {
        let Some(check) = self.keys.get(key) else {
            return Some(Time::MIN);
        };
        let stood = check.last_at.since(check.first_at);
        let wait = match check.finding {
            Finding::Own { .. } if self.account.is_some() => return None,
            Finding::Own { .. } | Finding::Foreign { .. } => stood.clamp(MINUTE, HOUR),
            Finding::Unknown { .. } => (stood * 3).clamp(SECOND * 2, MINUTE * 15),
        };
        match synced_at {
            Some(synced_at) if synced_at > check.last_at => Some(synced_at),
            _ => Some(check.last_at + wait),
        }
    }

    pub(crate) fn note(&mut self, key: &str, finding: Finding, now: Time) {
        if let Finding::Own { account } = &finding
            && account.is_some()
            && *account != self.account
        {
            *self = Self {
                account: account.clone(),
                // Webhooks may have come before the first key did.
                dialect: self
                    .account
                    .as_ref()
                    .map_or(self.dialect, |_| Dialect::default()),
                ..Self::default()
            };
        }
        let earlier = self.keys.remove(key);
        let check = match (earlier, finding) {
            // A check that failed teaches nothing new about a key.
            (Some(earlier), Finding::Unknown { .. })
                if !matches!(earlier.finding, Finding::Unknown { .. }) =>
            {
                KeyCheck {
                    last_at: now,
                    ..earlier
                }
            }
            (Some(earlier), finding)
                if std::mem::discriminant(&earlier.finding) == std::mem::discriminant(&finding) =>
            {
                KeyCheck {
                    finding,
                    last_at: now,
                    ..earlier
                }
            }
            (_, finding) => KeyCheck {
                finding,
                first_at: now,
                last_at: now,
            },
        };
        if let Finding::Foreign {
            key_account,
            mirror_account,
        } = &check.finding
        {
            tracing::error!(
                key_account,
                mirror_account,
                "the API key is another account's, so nothing is read"
            );
        }
        if self.keys.len() >= KEYS_KEPT {
            let oldest = self.keys.values().map(|check| check.last_at).min();
            self.keys.retain(|_, check| Some(check.last_at) != oldest);
        }
        self.keys.insert(key.to_owned(), check);
    }

    /// Why nothing is read with a key, if a check from `since` on has found a reason.
    pub(crate) fn key_problem(&self, key: &str, since: Time) -> Option<Problem> {
        let check = self.keys.get(key).filter(|check| check.last_at >= since)?;
        let is_blip = matches!(check.finding, Finding::Unknown { .. })
            && check.last_at < check.first_at + CHECK_FAILING_FOR;
        check
            .finding
            .clone()
            .into_account()
            .err()
            .filter(|_| !is_blip)
    }

    pub(crate) fn webhook_problem(&self) -> Option<Problem> {
        Some(Problem::ForeignWebhooks {
            sender: self.stranger.clone()?,
            key_account: self.account.clone()?,
        })
    }
}

impl Finding {
    /// The vendor's id for the key's account, or else why the key may not be used.
    pub(crate) fn into_account(self) -> Result<Option<String>, Problem> {
        match self {
            Self::Own { account } => Ok(account),
            Self::Foreign {
                key_account,
                mirror_account,
            } => Err(Problem::ForeignKey {
                key_account,
                mirror_account,
            }),
            Self::Unknown { error } => Err(Problem::UnidentifiedKey { cause: error }),
        }
    }
}
