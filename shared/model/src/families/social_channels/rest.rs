//! Brands and channels as REST shows them, and their reads by id.

use serde_json::Value;

use crate::fields::{Fields, flag, text, uuid, words};
use crate::paging::take_list;
use crate::read::optional;
use crate::{
    Absence, Answer, Api, ApiError, Kind, Next, Observation, Page, Reader, RecordKey, Request,
    Target,
};

pub(crate) const PLATFORMS: &[&str] =
    &["facebook", "instagram", "twitter", "linkedin", "pinterest"];

pub(super) fn channel_fields(fields: Fields) -> Fields {
    fields
        .copy(&["social_profile_id", "listing_connected_account_id"], uuid)
        .copy(&["display_name", "user_name"], text)
        .copy(&["platform"], words(PLATFORMS))
}

pub(super) fn observe_brand(node: &Value) -> Option<Observation> {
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

pub(super) async fn channels_of(api: &mut dyn Api, brand: &str) -> Result<Page, ApiError> {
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

pub(super) static BRAND_BY_ID: Reader = Reader::by_id("/social/brands/ID", |api, targets| {
    Box::pin(read_brand(api, targets))
});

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

pub(super) const CHANNELS: &str = "/social/brands/ID/connections";

pub(super) static CHANNELS_OF_BRAND: Reader = Reader {
    route: CHANNELS,
    batch: 1,
    asks_about: |target| match target.parent() {
        Some(brand) => (brand.to_string(), String::new()),
        None => target.itself(),
    },
    joins_parts: false,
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
