//! Rebuilds `local_post.*`.

use serde_json::Value;

use crate::rebuilt::{Owed, Payload, Rebuilder, integer_id};
use crate::related::find;
use crate::{Action, Change, Record, Related};

pub(super) static LOCAL_POST: Rebuilder = Rebuilder {
    related: |change| Related::record(Some(change.key.clone())),
    owed,
};

fn owed(change: &Change, related: &[Record]) -> Vec<Owed> {
    // REST has neither of the item's ids, but another webhook about the item may have come.
    let noted = |name: &str| -> Option<Value> {
        let mut notes = find(related, &change.key)?.notes.values();
        notes.find_map(|note| note["data"].get(name).cloned())
    };
    let data = Payload::default()
        .set_if_known("post_id", integer_id(&change.after, "post_id"))
        .set_if_known("post_item_id", noted("post_item_id"))
        .copy(&change.after, &["post_type"]);
    let event = |name, data| Owed::new(name, change.location_id, data);

    let mut owed = Vec::new();
    if change.before.is_none() {
        owed.push(event("local_post.created", data.clone()));
    }
    if change.action == Action::Deleted {
        let data = data.set_if_known("post_external_id", noted("post_external_id"));
        owed.push(event("local_post.deleted", data));
    } else if change.became("status", &["published"]) {
        let data = data.copy(&change.after, &["published_url"]);
        owed.push(event("local_post.published", data));
    } else if change.became("status", &["rejected"]) {
        owed.push(event("local_post.rejected", data));
    }
    owed
}
