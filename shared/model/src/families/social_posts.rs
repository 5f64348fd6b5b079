//! A brand's posts: `social_post.*`.
//!
//! The list and the by-id read each lack fields that the other has, and the list may show only
//! some channels. So the list only says which posts to read by id, and lends its own fields.

use serde_json::{Value, json};

use super::social_channels::{BRANDS_SWEEP, PLATFORMS};
use crate::change::is_one_of;
use crate::event::{Claim, EventSpec, Weight};
use crate::fields::{Fields, instant, number, text, uuid, words};
use crate::kind::KindSpec;
use crate::paging::by_offset;
use crate::read::optional;
use crate::sweep::{Coverage, List};
use crate::{
    Absence, Action, Answer, Api, ApiError, DAY, Family, HOUR, Kind, Lookup, Observation, Page,
    PageRequest, Reader, RecordKey, Request, Scope, Sweep, Target,
};

const STATUSES: &[&str] = &[
    "draft",
    "pending",
    "scheduled",
    "published",
    "failed",
    "archived",
    "rejected",
];
const EDITABLE: &[&str] = STATUSES.split_at(3).0;
const ANNOUNCED: &[&str] = STATUSES.split_at(3).1;
const ITEM_STATUSES: &[&str] = &["success published", "error failed", "scheduled", "archived"];

pub(super) static SOCIAL_POST: KindSpec = KindSpec {
    fields: &[
        "name",
        "status",
        "published_on",
        "content",
        "scheduled_at",
        "approval_state",
        "items",
        "social_profile_id",
        "created_by",
    ],
    parent: Some(("social_profile_id", Kind::Brand)),
    is_deleted: |state| is_one_of(state, "status", &["archived"]),
    owes_webhook: |change| change.action != Action::Updated || change.became("status", ANNOUNCED),
    ..KindSpec::plain(Family::Social, &BY_ID)
};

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
                    merges: Some(("items", "platform")),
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
fn stage(payload: &Value, implied: Option<&str>) -> Result<Claim, &'static str> {
    let data = &payload["data"];
    let key = RecordKey::from_uuid(Kind::SocialPost, &data["post_id"]).ok_or("data.post_id")?;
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

fn item_fields(fields: Fields) -> Value {
    fields
        .copy(&["platform"], words(PLATFORMS))
        .copy(&["status"], words(ITEM_STATUSES))
        .copy(&["reason"], text)
        .nested()
}

/// Sorted, so that the vendor's order makes no change.
fn items(all: &Value, item: impl Fn(&Value) -> Value) -> Option<Value> {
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
fn summary(node: &Value) -> Fields<'_> {
    Fields::of_rest(node)
        .copy(&["status"], words(STATUSES))
        .copy(&["name", "approval_state"], text)
        .map("scheduled_at", "globalPostSchedule", instant)
}

static BY_ID: Reader = Reader {
    route: "/social/posts/ID",
    batch: 1,
    asks_about: Target::itself,
    read: |api, targets| Box::pin(read(api, targets)),
};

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

const POSTS_OF_BRAND: &str = "/social/brands/ID/posts";

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep {
        name: "recent_social_posts",
        every: HOUR,
        over: Scope::Each(Kind::Brand),
        kinds: &[Kind::SocialPost],
        coverage: Coverage::Recent,
        after: Some(BRANDS_SWEEP),
        list: List::new(&[POSTS_OF_BRAND], |api, page| {
            Box::pin(list(api, page, true))
        }),
        detour: None,
    },
    Sweep {
        name: "all_social_posts",
        every: DAY,
        over: Scope::Each(Kind::Brand),
        kinds: &[Kind::SocialPost],
        coverage: Coverage::Everything,
        after: Some(BRANDS_SWEEP),
        list: List::new(&[POSTS_OF_BRAND], |api, page| {
            Box::pin(list(api, page, false))
        }),
        detour: None,
    },
];

async fn list(api: &mut dyn Api, page: &PageRequest, recent_only: bool) -> Result<Page, ApiError> {
    let mut request = Request::new(
        format!("/social/brands/{}/posts", page.owner),
        &["getSocialMediaPostByList"],
    );
    if recent_only {
        // Two days, because the filter is in the brand's time zone.
        request = request.with(
            "filters",
            json!({ "startDate": (page.since - DAY * 2).date() }),
        );
    }
    let listed = by_offset(
        api,
        request,
        ("size", |quirks| &mut quirks.social_posts_page),
        "socialPosts",
        &page.position,
    )
    .await?;
    Ok(Page::of(
        Kind::SocialPost,
        &listed.items,
        listed.next,
        |listing, row| {
            let mut known = Fields::of_rest(row)
                .set("social_profile_id", page.owner.as_str())
                .copy(&["created_by"], number)
                .copy(&["published_on"], instant)
                .done();
            // They wait for the read, by when a null may be out of date. None is ever cleared.
            known.retain(|_, value| !value.is_null());
            let mut shown = summary(row).done();
            shown.extend(known.clone());
            // Editing a post sends no event and need not show in the list.
            let forced = !recent_only && is_one_of(&shown, "status", EDITABLE);
            let target = Target {
                known,
                ..Target::new(RecordKey::from_uuid(
                    Kind::SocialPost,
                    &row["socialPostId"],
                )?)
            };
            listing
                .lookups
                .push(Lookup::unless_same(target, shown, forced));
            Some(())
        },
    ))
}
