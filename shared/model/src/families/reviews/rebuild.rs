//! Rebuilds `interaction.review` and `interaction.response`.

use serde_json::Value;

use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::record::parent_in;
use crate::related::find;
use crate::{Change, Kind, Record, Related};

pub(super) static REVIEW: Rebuilder = Rebuilder {
    related: |_| Related::NOTHING,
    owed: review,
};

pub(super) static REPLY: Rebuilder = Rebuilder {
    related: |change| Related::record(parent_in(Kind::Reply, &change.after)),
    owed: reply,
};

/// The fields that a reply's event repeats from its review.
const OF_THE_REVIEW: &[&str] = &["source", "permalink", "category"];

fn review(change: &Change, _: &[Record]) -> Vec<Owed> {
    // No event announces a deleted review.
    if change.deleted {
        return Vec::new();
    }
    let interaction = Payload::default()
        .set("parent_id", Value::Null)
        .copy_or_null(&change.after, &["rating", "title"])
        .copy(&change.after, &["type", "author_avatar"])
        .copy(&change.after, OF_THE_REVIEW);
    vec![event("interaction.review", change, interaction)]
}

/// The vendor sends the same event when a reply is posted, edited or archived.
fn reply(change: &Change, related: &[Record]) -> Vec<Owed> {
    let mut interaction = Payload::default()
        .set("type", "Response")
        .set("rating", Value::Null)
        .copy(&change.after, &["parent_id"]);
    let review = parent_in(Kind::Reply, &change.after).and_then(|key| find(related, &key));
    if let Some(review) = review {
        interaction = interaction.copy(&review.state, OF_THE_REVIEW);
    }
    vec![event("interaction.response", change, interaction)]
}

fn event(name: &'static str, change: &Change, interaction: Payload) -> Owed {
    let interaction = interaction
        .set("id", change.key.id.as_str())
        .copy_or_null(&change.after, &["content"])
        .copy(&change.after, &["author_name", "date"]);
    let data = Payload::default().set("interaction", interaction);
    Owed::new(name, change.location_id, data)
}
