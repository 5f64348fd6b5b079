//! A social post as REST shows it, and the read by id.

use serde_json::Value;

use crate::families::social_channels::rest::PLATFORMS;
use crate::fields::{Fields, instant, number, text, uuid, words};
use crate::read::optional;
use crate::{Absence, Answer, Api, ApiError, Observation, Reader, Request, Target};

pub(super) const STATUSES: &[&str] = &[
    "draft",
    "pending",
    "scheduled",
    "published",
    "failed",
    "archived",
    "rejected",
];

const ITEM_STATUSES: &[&str] = &["success published", "error failed", "scheduled", "archived"];

pub(super) fn item_fields(fields: Fields) -> Value {
    fields
        .copy(&["platform"], words(PLATFORMS))
        .copy(&["status"], words(ITEM_STATUSES))
        .copy(&["social_platform_id"], number)
        .copy(&["reason"], text)
        .nested()
}

/// Sorted, so that the vendor's order makes no change.
pub(super) fn items(all: &Value, item: impl Fn(&Value) -> Value) -> Option<Value> {
    let mut items: Vec<_> = all
        .as_array()?
        .iter()
        .filter(|item| item.is_object())
        .map(item)
        .collect();
    items.sort_by_cached_key(|item| {
        (
            item["platform"].to_string(),
            item["connected_account_id"].to_string(),
        )
    });
    Some(items.into())
}

/// The fields that both reads have.
pub(super) fn summary(node: &Value) -> Fields<'_> {
    Fields::of_rest(node)
        .copy(&["status"], words(STATUSES))
        .copy(&["name", "approval_state"], text)
        .map("scheduled_at", "globalPostSchedule", instant)
}

pub(super) static BY_ID: Reader = Reader::by_id("/social/posts/ID", |api, targets| {
    Box::pin(read(api, targets))
});

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let target = &targets[0];
    let request = Request::new(
        format!("/social/posts/{}", target.key.id),
        &["getSocialMediaPost"],
    );
    let channel = |channel: &Value| {
        let fields = Fields::of_rest(channel)
            .map("connected_account_id", "id", uuid)
            .map("published_url", "liveLink", text)
            .map("vendor_error", "error", text);
        item_fields(fields)
    };
    let found = optional(api.get(request).await)?.map(|node| {
        let mut fields = summary(&node)
            .map("content", "initialContent", text)
            .map("items", "connectedChannels", |all: &Value| {
                items(all, channel)
            })
            .done();
        fields.extend(target.known.clone());
        Observation::new(target.key.clone(), None, fields)
    });
    Ok(Answer::complete(
        found.into_iter().collect(),
        targets,
        Absence::NotFound,
    ))
}
