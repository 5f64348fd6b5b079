//! What an action did, which the next page says at its top.

use axum::response::{IntoResponse, Redirect};
use strum::{Display, EnumString};

use super::layout::Drawn;
use super::parts::{GOOD, WARN};
use crate::params::Params;

/// The next page's URL has only its name, so a link cannot put words there.
#[derive(Clone, Copy, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Outcome {
    SentBefore,
    Syncing,
    Reading,
    ReadingWaits,
    Erased,
    ErasedInPart,
    Erasing,
    Replayed,
    StillIgnored,
    StillQuarantined,
    Saved,
    SavedWithoutHeaders,
    Testing,
    Paused,
    PausedAlready,
    Resumed,
    ActiveAlready,
    Resending,
    CopyingAfresh,
    ResendAwaitsResume,
    NothingFailed,
    NothingToResend,
    Removed,
    RemovedAlready,
    Revoked,
    RevokedAlready,
    Dismissed,
    DismissedAlready,
    PutRight,
    ChangedMeanwhile,
    Undismissed,
    NotDismissed,
}

impl Outcome {
    pub(super) fn show_at(self, link: &str) -> Drawn {
        let separator = if link.contains('?') { '&' } else { '?' };
        Ok(Redirect::to(&format!("{link}{separator}done={self}")).into_response())
    }

    pub(super) fn told_by(params: &Params) -> Option<Self> {
        params.text("done").parse().ok()
    }

    /// Its tone and its words. It is a warning if less was done than was asked.
    pub(super) fn notice(self) -> (&'static str, &'static str) {
        match self {
            Self::SentBefore => (
                WARN,
                "That form had been sent before, so nothing was done again. A secret is shown only the first time.",
            ),
            Self::Syncing => (
                GOOD,
                "Everything is being read again, within the rate limit. It starts within a minute.",
            ),
            Self::Reading => (
                GOOD,
                "It will be read again within a minute, if the rate limit allows.",
            ),
            Self::ReadingWaits => (
                WARN,
                "Nothing is read yet, because the mirror has stopped reading from Listings API. The request waits. The overview’s Health says what to do.",
            ),
            Self::Erased => (
                GOOD,
                "The name and text are erased from this review and any that you chose, and will not come back.",
            ),
            Self::ErasedInPart => (
                GOOD,
                "The name and text are erased from this review. The name is still on the reviews that you did not choose.",
            ),
            Self::Erasing => (
                GOOD,
                "The review is erased, and its history is still being cleared. The overview will say so if that does not finish.",
            ),
            Self::Replayed => (GOOD, "The webhook was applied again."),
            Self::StillIgnored => (
                WARN,
                "The webhook was ignored again, so no record changed. The cause is below.",
            ),
            Self::StillQuarantined => (
                WARN,
                "The webhook is still quarantined, so no record changed. Replay it again once the cause below is mended. Meanwhile, a sweep finds what it was about.",
            ),
            Self::Saved => (GOOD, "The destination is saved."),
            Self::SavedWithoutHeaders => (
                WARN,
                "The destination is saved. Its host has changed, so its earlier headers were removed: add again any that it needs.",
            ),
            Self::Testing => (
                GOOD,
                "A test message is sent within a minute, and then shows among the attempts.",
            ),
            Self::Paused => (
                GOOD,
                "The destination is paused. What happens meanwhile waits for it, for 30 days.",
            ),
            Self::PausedAlready => (WARN, "The destination was paused already."),
            Self::Resumed => (GOOD, "The destination goes on from where it stopped."),
            Self::ActiveAlready => (WARN, "The destination was active already."),
            Self::Resending => (
                GOOD,
                "The messages are being sent again, with their same ids.",
            ),
            Self::CopyingAfresh => (GOOD, "Every record is being copied to the database again."),
            Self::ResendAwaitsResume => (
                WARN,
                "Nothing is sent yet, because the destination is paused or disabled. Press Resume to send the messages again.",
            ),
            Self::NothingFailed => (
                WARN,
                "Nothing has failed since then, so nothing is sent again. To resend all messages, clear “Only what has failed”.",
            ),
            Self::NothingToResend => (
                WARN,
                "The destination has had no message since then, so nothing is sent again. Try an earlier time.",
            ),
            Self::Removed => (GOOD, "The destination is removed."),
            Self::RemovedAlready => (
                WARN,
                "That destination has been removed, so nothing was done. Any that has its name now is a newer one.",
            ),
            Self::Revoked => (
                GOOD,
                "The key is revoked. It stops working everywhere within 30 seconds.",
            ),
            Self::RevokedAlready => (
                WARN,
                "That key was revoked already, so nothing was done. Any that has its name now is a newer one.",
            ),
            Self::Dismissed => (
                GOOD,
                "The item is dismissed. It returns if its trouble ends and begins again.",
            ),
            Self::DismissedAlready => (WARN, "The item was dismissed already."),
            Self::PutRight => (
                GOOD,
                "That trouble has been put right, so there was nothing to dismiss.",
            ),
            Self::ChangedMeanwhile => (
                WARN,
                "The item has changed since that page was drawn, so it was not dismissed. Read it, and dismiss it again.",
            ),
            Self::Undismissed => (GOOD, "The item is on the list again."),
            Self::NotDismissed => (
                WARN,
                "The item was no longer dismissed, so nothing was done.",
            ),
        }
    }
}
