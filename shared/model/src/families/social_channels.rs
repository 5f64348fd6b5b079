//! Brands, and the channels connected to them: `social_connection.*`.

use serde_json::{Value, json};

use crate::change::is_one_of;
use crate::event::{Claim, EventSpec};
use crate::fields::{Fields, flag, text, uuid, words};
use crate::kind::KindSpec;
use crate::paging::{by_offset, take_list};
use crate::read::optional;
use crate::sweep::{Coverage, List};
use crate::{
    Absence, Action, Answer, Api, ApiError, Family, HOUR, Kind, Next, Observation, Page,
    PageRequest, Reader, RecordKey, Request, Scope, Sweep, Target,
};

pub(super) const BRANDS_SWEEP: &str = "brands";
pub(super) const PLATFORMS: &[&str] =
    &["facebook", "instagram", "twitter", "linkedin", "pinterest"];

pub(super) static BRAND: KindSpec = KindSpec {
    fields: &["name", "timezone", "archived"],
    is_deleted: |state| state.get("archived") == Some(&Value::Bool(true)),
    ..KindSpec::plain(Family::Social, &BRAND_BY_ID)
};

pub(super) static SOCIAL_CHANNEL: KindSpec = KindSpec {
    fields: &[
        "platform",
        "display_name",
        "status",
        "user_name",
        "social_profile_id",
        "listing_connected_account_id",
    ],
    parent: Some(("social_profile_id", Kind::Brand)),
    goes_with_parent: true,
    is_deleted: |state| is_one_of(state, "status", &["archived"]),
    owes_webhook: |change| change.action != Action::Updated || change.touches("deleted"),
    ..KindSpec::plain(Family::Social, &CHANNELS_OF_BRAND)
};

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "social_connection.connected",
        claims: |payload| channel(payload, "connected"),
    },
    EventSpec {
        name: "social_connection.disconnected",
        claims: |payload| channel(payload, "archived"),
    },
    EventSpec {
        name: "social_connection.archived",
        claims: |payload| channel(payload, "archived"),
    },
];

fn channel(payload: &Value, status: &str) -> Result<Vec<Claim>, &'static str> {
    let data = &payload["data"];
    let key = RecordKey::from_uuid(Kind::SocialChannel, &data["connected_account_id"])
        .ok_or("data.connected_account_id")?;
    let fields = channel_fields(Fields::of_event(data)).set("status", status);
    Ok(vec![Claim::new(key, None, fields.done())])
}

fn channel_fields(fields: Fields) -> Fields {
    fields
        .copy(&["social_profile_id", "listing_connected_account_id"], uuid)
        .copy(&["display_name", "user_name"], text)
        .copy(&["platform"], words(PLATFORMS))
}

fn observe_brand(node: &Value) -> Option<Observation> {
    let fields = Fields::of_rest(node)
        .map("name", "profileName", text)
        .map("timezone", "timezone.tzCode", text)
        .copy(&["archived"], flag);
    Some(Observation::new(
        RecordKey::from_uuid(Kind::Brand, &node["id"])?,
        None,
        fields.done(),
    ))
}

async fn channels_of(api: &mut dyn Api, brand: &str) -> Result<Page, ApiError> {
    let request = Request::new(
        format!("/social/brands/{brand}/connections"),
        &["listConnectedChannelWithSocialProfile"],
    );
    let nodes = take_list(&mut api.get(request).await?, "socialConnected")?;
    Ok(Page::of_records(
        Kind::SocialChannel,
        &nodes,
        Next::End,
        |node| {
            let is_archived = flag(&node["archived"]) == Some(Value::Bool(true));
            let fields = channel_fields(Fields::of_rest(node))
                .set("social_profile_id", brand)
                .set("status", if is_archived { "archived" } else { "connected" });
            Some(Observation::new(
                RecordKey::from_uuid(Kind::SocialChannel, &node["id"])?,
                None,
                fields.done(),
            ))
        },
    ))
}

static BRAND_BY_ID: Reader = Reader {
    route: "/social/brands/ID",
    batch: 1,
    asks_about: Target::itself,
    read: |api, targets| Box::pin(read_brand(api, targets)),
};

async fn read_brand(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let request = Request::new(
        format!("/social/brands/{}", targets[0].key.id),
        &["getSocialProfileDetails"],
    );
    let found = optional(api.get(request).await)?
        .map(|node| observe_brand(&node).ok_or_else(|| ApiError::unexpected("brand id")))
        .transpose()?;
    Ok(Answer::complete(
        found.into_iter().collect(),
        targets,
        Absence::NotFound,
    ))
}

const CHANNELS: &str = "/social/brands/ID/connections";

static CHANNELS_OF_BRAND: Reader = Reader {
    route: CHANNELS,
    batch: 1,
    asks_about: |target| match target.parent() {
        Some(brand) => (brand.to_string(), String::new()),
        None => target.itself(),
    },
    read: |api, targets| Box::pin(read_channels(api, targets)),
};

async fn read_channels(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let page = match targets[0].parent() {
        Some(brand) => optional(channels_of(api, &brand.id).await)?,
        None => None,
    };
    Ok(match page {
        Some(page) => page.into_answer(targets),
        None => Answer::complete(Vec::new(), targets, Absence::Unanswerable),
    })
}

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep {
        name: BRANDS_SWEEP,
        every: HOUR,
        over: Scope::Account,
        kinds: &[Kind::Brand],
        coverage: Coverage::Everything,
        after: None,
        list: List::new(&["/social/brands"], |api, page| {
            Box::pin(list_brands(api, page))
        }),
        detour: None,
    },
    Sweep {
        name: "social_channels",
        every: HOUR,
        over: Scope::Each(Kind::Brand),
        kinds: &[Kind::SocialChannel],
        coverage: Coverage::Everything,
        after: Some(BRANDS_SWEEP),
        list: List::new(&[CHANNELS], |api, page| {
            Box::pin(channels_of(api, &page.owner))
        }),
        detour: None,
    },
];

async fn list_brands(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let request = Request::new("/social/brands", &["listSocialProfiles"])
        .with("filters", json!({ "statuses": ["ACTIVE", "ARCHIVED"] }));
    match by_offset(
        api,
        request,
        ("size", |quirks| &mut quirks.brands_page),
        "profiles",
        &page.position,
    )
    .await
    {
        Ok(listed) => Ok(Page::of_records(
            Kind::Brand,
            &listed.items,
            listed.next,
            observe_brand,
        )),
        Err(ApiError::Forbidden(_) | ApiError::NotFound(_)) if page.position.pages == 0 => {
            Ok(Page {
                next: Next::NotOffered,
                ..Page::default()
            })
        }
        Err(error) => Err(error),
    }
}
