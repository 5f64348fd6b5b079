//! `social_post.*`.

use serde_json::Value;

use super::rest::{STATUSES, item_fields, items};
use crate::claim::{Claim, EventSpec, ListMerge, MissingId, Weight};
use crate::fields::{Fields, instant, number, text, uuid, words};
use crate::{Kind, RecordKey};

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "social_post.created",
        claims: |payload| {
            stage(payload, None).map(|claim| {
                vec![Claim {
                    weight: Weight::FirstStage,
                    ..claim
                }]
            })
        },
    },
    EventSpec {
        name: "social_post.published",
        claims: |payload| stage(payload, Some("published")).map(|claim| vec![claim]),
    },
    EventSpec {
        name: "social_post.failed",
        // It lists only the channels that failed, and not by id.
        claims: |payload| {
            stage(payload, Some("failed")).map(|claim| {
                vec![Claim {
                    merges: Some(ListMerge {
                        field: "items",
                        matched_by: "platform",
                        id: "connected_account_id",
                    }),
                    ..claim
                }]
            })
        },
    },
    EventSpec {
        name: "social_post.rejected",
        claims: |payload| stage(payload, Some("rejected")).map(|claim| vec![claim]),
    },
    EventSpec {
        name: "social_post.deleted",
        claims: |payload| stage(payload, Some("archived")).map(|claim| vec![claim]),
    },
];

/// `implied` is the status that the event's name gives, for a payload that has none.
fn stage(payload: &Value, implied: Option<&str>) -> Result<Claim, MissingId> {
    let data = &payload["data"];
    let key = RecordKey::from_uuid(Kind::SocialPost, &data["post_id"])
        .ok_or(MissingId("data.post_id"))?;
    let item = |item: &Value| {
        let fields = Fields::of_event(item).copy(&["connected_account_id"], uuid);
        item_fields(fields.copy(&["published_url", "vendor_error"], text))
    };
    let fields = implied
        .iter()
        .fold(Fields::of_event(data), |fields, status| {
            fields.set("status", *status)
        })
        .copy(&["status"], words(STATUSES))
        .copy(&["social_profile_id"], uuid)
        .copy(&["created_by"], number)
        .copy(&["published_on"], instant)
        .copy(&["items"], |all: &Value| items(all, item));
    Ok(Claim::new(key, None, fields.done()))
}
