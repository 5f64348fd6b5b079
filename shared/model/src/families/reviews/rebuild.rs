//! Rebuilds `interaction.review` and `interaction.response`.

use serde_json::Value;

use crate::change::is_one_of;
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::related::find;
use crate::{Action, Change, Record, Related, State};

pub(super) static REVIEW: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &["content", "rating"],
    related: |_| Related::NOTHING,
    owed: review,
};

pub(super) static REPLY: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &["content"],
    related: |change| Related::Records(Vec::from_iter(change.parent())),
    owed: reply,
};

fn review(change: &Change, _: &[Record]) -> Vec<Owed> {
    let review = &change.after;
    let is_edit = change.touches("content") || change.touches("rating");
    // No event announces a deleted review.
    if change.deleted || !(change.action == Action::Created || is_edit) {
        return Vec::new();
    }
    let status = match review.get("responded").and_then(Value::as_bool) {
        Some(true) => Some("responded"),
        Some(false) => Some("unread"),
        None => None,
    };
    let interaction = Payload::default()
        .set("type", "Review")
        .set("parent_id", Value::Null)
        .copy_or_null(review, &["rating", "title"])
        .set_or_assume("interaction_status", status, "unread");
    vec![event("interaction.review", change, review, interaction)]
}

/// The vendor sends the same event when a reply is posted, edited or archived.
fn reply(change: &Change, related: &[Record]) -> Vec<Owed> {
    let is_posted = |reply: &State| !is_one_of(reply, "status", &["created", "failed"]);
    // The vendor may have announced it while it was still queued.
    let was_announced = || {
        let note = find(related, &change.key).and_then(|it| it.notes.values().next());
        note.is_some_and(|note| {
            note.pointer("/data/interaction/content") == change.after.get("content")
        })
    };
    let is_owed = match &change.before {
        _ if !is_posted(&change.after) => false,
        // Its event would read as that of a reply which has just been posted.
        before if change.deleted && !before.as_ref().is_some_and(is_posted) => false,
        Some(before) if change.action == Action::Updated && !change.touches("content") => {
            !is_posted(before) && !was_announced()
        }
        _ => true,
    };
    if !is_owed {
        return Vec::new();
    }
    let interaction = Payload::default()
        .set("type", "Response")
        .set("rating", Value::Null)
        .set("title", Value::Null)
        .set("interaction_status", "responded")
        .set_id("parent_id", change.after.get("parent_id").cloned());
    let review = change.parent().and_then(|key| find(related, &key));
    let review = review.map(|it| it.state.clone()).unwrap_or_default();
    vec![event("interaction.response", change, &review, interaction)]
}

/// A reply's event repeats some fields of its review.
fn event(name: &'static str, change: &Change, review: &State, interaction: Payload) -> Owed {
    let (own, found_at) = (&change.after, change.changed_at.in_whole_seconds());
    let interaction = interaction
        .set("id", change.key.id.as_str())
        .copy_or_null(own, &["content"])
        .copy_or_blank(own, &["author_name", "author_avatar"])
        .set_or_assume("date", own.get("date").cloned(), found_at)
        .copy_or_blank(review, &["source", "permalink"])
        .set_or_assume("category", review.get("category").cloned(), "Review")
        .assume("interaction_request_id", Value::Null);
    let data = Payload::default().set("interaction", interaction);
    Owed::new(name, change.location_id, data)
}
