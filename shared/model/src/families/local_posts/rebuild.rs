//! Rebuilds `local_post.*`.

use serde_json::Value;

use crate::change::is_one_of;
use crate::fields::members;
use crate::rebuilt::{Owed, Payload, Rebuilder, integer_id};
use crate::related::noted;
use crate::{Action, Change, Record, Related, State};

pub(super) static LOCAL_POST: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &[],
    related: |change| Related::record(Some(change.key.clone())),
    owed,
};

const ANNOUNCED_TYPES: &[&str] = &["STANDARD", "EVENT", "OFFER"];

fn owed(change: &Change, related: &[Record]) -> Vec<Owed> {
    let post = &change.after;
    if (post.get("sites")).is_some_and(|sites| !members(sites).contains(&"GOOGLE".into())) {
        return Vec::new();
    }
    // REST has neither of the item's ids, but another webhook about the item may have come.
    let noted = |name| noted(related, &change.key, name);
    let post_type =
        is_one_of(post, "post_type", ANNOUNCED_TYPES).then(|| post["post_type"].clone());
    let data = Payload::default()
        .set_id("post_id", integer_id(post, "post_id"))
        .set_id("post_item_id", noted("post_item_id"))
        .set_or_assume("post_type", post_type, "STANDARD");
    let event = |name, data| Owed::new(name, change.location_id, data);

    let mut owed = Vec::new();
    if change.before.is_none() {
        owed.push(event("local_post.created", data.clone()));
    }
    // Only a post that was published can expire.
    let was_published = |old: &State| is_one_of(old, "status", &["published", "expired"]);
    let is_published = change.became("status", &["published", "expired"])
        && !change.before.as_ref().is_some_and(was_published);
    if change.action == Action::Deleted {
        let data = data.set_if_known("post_external_id", noted("post_external_id"));
        owed.push(event("local_post.deleted", data));
    } else if is_published {
        let data = data.copy(post, &["published_url"]);
        owed.push(event("local_post.published", data));
    } else if change.became("status", &["rejected"]) {
        let data = data.assume(
            "rejection_reason",
            submission_error(post).unwrap_or_default(),
        );
        owed.push(event("local_post.rejected", data));
    }
    owed
}

/// REST's cause for a rejection, which is not in the webhook's words.
fn submission_error(post: &State) -> Option<&str> {
    let mut per_site = members(post.get("publish_details")?).iter();
    let on_google: &Value = per_site.find(|details| details["site"] == "GOOGLE")?;
    on_google["submission_error"].as_str()
}
