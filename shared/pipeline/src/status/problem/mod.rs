//! All that can make a mirror unhealthy, as data. `docs/operating.md#status` lists them for users.
//!
//! `wording` turns a problem into a sentence that names its cause and its fix.

mod alarm;
mod wording;

use mirror_model::Time;

pub use alarm::Alarm;

/// Something that needs a person. They are in the order in which a webhook would meet them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    Alarm {
        stack: String,
        alarm: Alarm,
    },
    ServerHangs {
        since: Time,
    },
    ServerKilled {
        at: Time,
    },
    ServerStopped {
        at: Time,
    },
    QueueUnwritable {
        cause: String,
    },
    NoSecret,
    QuotedSecret,
    WrongSignatures {
        count: u64,
    },
    WebhookTooLarge {
        at: Time,
    },
    WrongUrl {
        at: Time,
    },
    Database {
        damage: String,
    },
    DiskFull {
        free_mib: u64,
    },
    Backlog {
        waiting: u64,
        oldest: Option<Time>,
    },
    Publishing {
        since: Time,
    },
    DeadLetters {
        count: u64,
    },
    WebhooksSilent {
        since: Option<Time>,
        lost: u64,
    },
    Quarantined,
    /// Each is the vendor's id for an account, if that is known.
    ForeignKey {
        key_account: Option<String>,
        mirror_account: Option<String>,
    },
    UnidentifiedKey {
        cause: String,
    },
    ForeignWebhooks {
        sender: String,
        key_account: String,
    },
    KeyRejected,
    NoShare,
    RateLimit {
        until: Time,
    },
    RouteFails {
        route: String,
        cause: String,
    },
    RouteRefused {
        route: String,
        cause: String,
    },
    VendorDown {
        since: Time,
        cause: String,
    },
    ReconcilerStopped {
        since: Time,
    },
    SweepStopped {
        sweep: &'static str,
        cause: String,
    },
    SweepBehind {
        sweep: &'static str,
        cause: Option<String>,
    },
    SweepKeepsFailing {
        sweep: &'static str,
        cause: String,
    },
    /// Without a cause, no worker has got round to it.
    ErasureUnfinished {
        cause: Option<String>,
    },
    SummariesBehind {
        since: Time,
    },
    RelayStopped {
        destination: String,
        since: Time,
    },
    UnreadableDestination {
        cause: String,
    },
    Destination {
        name: String,
        trouble: DestinationTrouble,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DestinationTrouble {
    /// Its receiver has said that it wants no more.
    Disabled {
        cause: String,
    },
    /// A mail was refused for good.
    Rejected {
        at: Time,
        cause: String,
    },
    Failing {
        since: Time,
        cause: String,
    },
    RefusedAlert {
        cause: String,
    },
    Refused {
        count: usize,
        events: std::collections::BTreeSet<String>,
        are_alerts: bool,
        cause: String,
    },
    MissedMessages,
    PausedUntilExpiry {
        expires_at: Time,
    },
    PausedPastExpiry,
}

impl Problem {
    /// Stays the same for as long as the problem lasts, though its details may not.
    pub fn id(&self) -> String {
        let id = match self {
            Self::Alarm { alarm, .. } => alarm.problem_id(),
            Self::ServerHangs { .. } | Self::ServerKilled { .. } | Self::ServerStopped { .. } => {
                "server_down"
            }
            Self::QueueUnwritable { .. } => "queue_unwritable",
            Self::NoSecret => "no_secret",
            Self::QuotedSecret | Self::WrongSignatures { .. } => "wrong_secret",
            Self::WebhookTooLarge { .. } => "webhook_too_large",
            Self::WrongUrl { .. } => "wrong_url",
            Self::Database { .. } => "database",
            Self::DiskFull { .. } => "disk_full",
            Self::Backlog { .. } => "backlog",
            Self::Publishing { .. } => "publishing",
            Self::DeadLetters { .. } => "dead_letters",
            Self::WebhooksSilent { .. } => "webhooks_silent",
            Self::Quarantined => "quarantined",
            Self::ForeignKey { .. } | Self::UnidentifiedKey { .. } => "key_account",
            Self::ForeignWebhooks { .. } => "webhook_account",
            Self::KeyRejected => "key_rejected",
            Self::NoShare => "no_share",
            Self::RateLimit { .. } => "rate_limit",
            Self::RouteFails { route, .. } | Self::RouteRefused { route, .. } => {
                return format!("route:{route}");
            }
            Self::VendorDown { .. } => "vendor_down",
            Self::ReconcilerStopped { .. } => "reconciler_stopped",
            Self::SweepStopped { sweep, .. }
            | Self::SweepBehind { sweep, .. }
            | Self::SweepKeepsFailing { sweep, .. } => return format!("sweep:{sweep}"),
            Self::ErasureUnfinished { .. } => "erasure_unfinished",
            Self::SummariesBehind { .. } => "summaries_behind",
            Self::RelayStopped { .. } => "relay_stopped",
            Self::UnreadableDestination { .. } => "unreadable_destination",
            Self::Destination { name, .. } => return format!("destination:{name}"),
        };
        id.to_owned()
    }

    /// Whether it says the same as `other`, or names its cause, so that `other` need not be shown.
    pub(super) fn explains(&self, other: &Self) -> bool {
        match other {
            Self::Alarm {
                alarm: Alarm::BadSignatures | Alarm::IngestErrors,
                ..
            } => *self == Self::NoSecret,
            Self::Alarm {
                alarm: Alarm::QueueAge,
                ..
            } => matches!(self, Self::Backlog { .. }),
            Self::VendorDown { .. } => matches!(
                self,
                Self::RouteFails { .. }
                    | Self::RouteRefused { .. }
                    | Self::SweepStopped { .. }
                    | Self::SweepBehind { .. }
                    | Self::SweepKeepsFailing { .. }
            ),
            _ => false,
        }
    }

    pub fn is_of_destination(&self, destination: &str) -> bool {
        matches!(self, Self::Destination { name, .. } if name == destination)
    }
}
