//! Rebuilds `social_post.*`.

use serde_json::Value;

use super::sweeps::EDITABLE;
use crate::change::is_one_of;
use crate::fields::members;
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::{Action, Change, Record, Related, State};

pub(super) static SOCIAL_POST: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &[],
    related: |_| Related::NOTHING,
    owed,
};

/// A post that an earlier release read last has only the platform's name.
fn platform_id(item: &State) -> Option<u64> {
    let published_number = || match item.get("platform")?.as_str()? {
        "facebook" => Some(1),
        "instagram" => Some(2),
        "linkedin" => Some(4),
        _ => None,
    };
    let read = item.get("social_platform_id").and_then(Value::as_u64);
    read.or_else(published_number)
}

fn items(post: &State) -> impl Iterator<Item = &State> {
    let items = post.get("items").map_or(&[][..], members);
    items.iter().filter_map(Value::as_object)
}

pub(super) fn failed_items(post: &State) -> impl Iterator<Item = &State> {
    items(post).filter(|item| is_one_of(item, "status", &["error"]))
}

fn owed(change: &Change, _: &[Record]) -> Vec<Owed> {
    let post = &change.after;
    let data = Payload::default()
        .set("post_id", change.key.id.as_str())
        .set_or_assume(
            "social_profile_id",
            post.get("social_profile_id").cloned(),
            Value::Null,
        );
    let mut owed = Vec::new();
    if change.before.is_none() {
        owed.push(created(post, data.clone()));
    }
    if change.action == Action::Deleted {
        owed.push(Owed::new(
            "social_post.deleted",
            None,
            data.set("status", "archived")
                .assume("archived_at", Value::Null),
        ));
    } else if change.became("status", &["rejected"]) {
        owed.push(Owed::new(
            "social_post.rejected",
            None,
            data.set("status", "rejected")
                .assume("rejection_reason", Value::Null),
        ));
    } else if change.became("status", &["published", "failed"]) {
        // REST may call a post published although one channel failed. The vendor's event does not.
        if is_one_of(post, "status", &["failed"]) || failed_items(post).next().is_some() {
            owed.push(failed(post, data));
        } else {
            owed.push(published(post, data));
        }
    }
    owed
}

fn created(post: &State, data: Payload) -> Owed {
    // Once a post has gone out, the status that it started with cannot be told.
    let status = is_one_of(post, "status", EDITABLE).then(|| post["status"].clone());
    let platform_ids: Option<Vec<u64>> = items(post).map(platform_id).collect();
    let data = data
        .set_or_assume("status", status, "scheduled")
        .set_or_assume("created_by", post.get("created_by").cloned(), 0)
        .set_or_assume(
            "platform_ids",
            platform_ids.filter(|ids| !ids.is_empty()),
            Vec::<u64>::new(),
        );
    Owed::new("social_post.created", None, data)
}

fn published(post: &State, data: Payload) -> Owed {
    // This event's time is UTC with no zone written.
    let published_on = post.get("published_on").and_then(Value::as_str);
    let item = |item| {
        channel(item)
            .copy_or_blank(item, &["connected_account_id", "published_url"])
            .assume("vendor_post_id", "")
    };
    let data = data
        .set("status", "published")
        .set_or_assume(
            "published_on",
            published_on.map(|at| at.trim_end_matches('Z')),
            Value::Null,
        )
        .set("items", items(post).map(item).collect::<Vec<_>>());
    Owed::new("social_post.published", None, data)
}

fn failed(post: &State, data: Payload) -> Owed {
    let item = |item| channel(item).copy_or_null(item, &["reason", "vendor_error"]);
    let data = data
        .set("status", "failed")
        .set("items", failed_items(post).map(item).collect::<Vec<_>>());
    Owed::new("social_post.failed", None, data)
}

fn channel(item: &State) -> Payload {
    Payload::default()
        .copy_or_blank(item, &["platform", "status"])
        .set_or_assume("social_platform_id", platform_id(item), 0)
}
