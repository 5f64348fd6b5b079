//! Rebuilds `social_connection.*`.

use serde_json::Value;

use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::{Action, Change, Record, Related};

pub(super) static SOCIAL_CHANNEL: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &["status"],
    related: |_| Related::NOTHING,
    owed,
};

fn owed(change: &Change, _: &[Record]) -> Vec<Owed> {
    let data = Payload::default()
        .set("connected_account_id", change.key.id.as_str())
        .copy_or_blank(&change.after, &["social_profile_id", "platform"])
        .copy_or_null(&change.after, &["display_name"]);
    let is_back = change.touches("deleted") && !change.deleted;
    let mut owed = Vec::new();
    if change.before.is_none() || is_back {
        // A channel that is new to the mirror may have been offline, and hidden, since before it.
        let data = (data.clone())
            .set_or_assume("is_reconnect", is_back.then_some(true), false)
            .copy(&change.after, &["listing_connected_account_id"]);
        owed.push(Owed::new("social_connection.connected", None, data));
    }
    if change.action == Action::Deleted {
        // REST does not say whether it was removed on purpose. Of the two events, this is the one
        // that makes a receiver tell someone, which is the safer mistake.
        let data = data.assume("reason", Value::Null);
        owed.push(Owed::new("social_connection.archived", None, data));
    }
    owed
}
