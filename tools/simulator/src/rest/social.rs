//! Brands, channels and social posts.

use serde::Deserialize;
use serde_json::{Value, json};

use super::read::{Answer, Failure, Read};
use crate::{
    Kind, Millis, Network, Social, SocialStatus,
    account::{Brand, SocialPost, Target},
    time::{self, HOUR},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filters {
    statuses: Option<Vec<String>>,
    status: Option<Vec<SocialStatus>>,
    platforms: Option<Vec<Network>>,
    start_date: Option<String>,
    end_date: Option<String>,
}

pub(super) fn brands(read: &mut Read<'_>) -> Answer {
    check_access(read)?;
    let filters: Filters = read.json("filters")?.unwrap_or_default();
    let statuses = filters.statuses.unwrap_or_else(|| vec!["ACTIVE".into()]);
    let brands = (read.account.brands.iter())
        .filter_map(|(id, brand)| Some((id, brand.at(read.as_of)?)))
        .filter(|(_, brand)| {
            statuses
                .iter()
                .any(|it| it == if brand.archived { "ARCHIVED" } else { "ACTIVE" })
        })
        .collect();
    let page = read.offset_page("size", usize::MAX, brands)?;
    let profiles = page.rows(|(id, brand)| profile(read, id, brand));
    Ok(json!({"profiles": profiles, "pageInfo": page.social_info()}))
}

pub(super) fn brand(read: &mut Read<'_>) -> Answer {
    let brand = find_brand(read)?;
    Ok(profile(read, &read.id.clone(), brand))
}

pub(super) fn channels(read: &mut Read<'_>) -> Answer {
    find_brand(read)?;
    let mut channels = Vec::new();
    for (id, channel) in &read.account.channels {
        if let Some(channel) = channel.at(read.as_of)
            && channel.brand == read.id
            && !(read.readings.lists_hide_archived_channels && channel.archived_at.is_some())
        {
            read.shown.push(Kind::SocialChannel.key(id));
            channels.push(json!({
                "id": id,
                "socialProfileId": channel.brand,
                "platform": channel.network,
                "displayName": channel.display_name,
                "userName": channel.user_name,
                "referenceId": &id[..8],
                "listingConnectedAccountId": channel.login,
                "archived": channel.archived_at.is_some(),
                "archivedAt": channel.archived_at.map(time::seconds),
            }));
        }
    }
    Ok(json!({"profileCount": 1, "channelCount": channels.len(), "socialConnected": channels}))
}

pub(super) fn posts(read: &mut Read<'_>) -> Answer {
    find_brand(read)?;
    let filters: Filters = read.json("filters")?.unwrap_or_default();
    let dates = read.dates(filters.start_date.as_deref(), filters.end_date.as_deref())?;
    let hide_archived = read.readings.lists_hide_archived_social_posts;
    let wanted = |post: &SocialPost| {
        let in_dates = match post.scheduled_at {
            Some(due) => dates.contains(&(due + Brand::ZONE.1 * HOUR)),
            None => dates == (Millis::MIN..Millis::MAX),
        };
        let on_any = |all: &Vec<Network>| post.targets.iter().any(|it| all.contains(&it.network));
        post.brand == read.id
            && in_dates
            && !(hide_archived && post.status == SocialStatus::Archived)
            && filters
                .status
                .as_ref()
                .is_none_or(|all| all.contains(&post.status))
            && filters.platforms.as_ref().is_none_or(on_any)
    };
    let mut posts: Vec<_> = (read.account.social_posts.iter())
        .filter_map(|(id, post)| Some((id, post.at(read.as_of).filter(|it| wanted(it))?)))
        .collect();
    posts.sort_by_key(|(_, post)| -post.created_at);
    let page = read.offset_page("size", usize::MAX, posts)?;
    let rows = page.rows(|(id, post)| row(read, id, post));
    Ok(json!({"socialPosts": rows, "pageInfo": page.social_info()}))
}

pub(super) fn post(read: &mut Read<'_>) -> Answer {
    check_access(read)?;
    let post = read.find(&read.account.social_posts, &read.id);
    let post = post.ok_or(read.not_found())?;
    read.shown.push(Kind::SocialPost.key(&read.id));
    Ok(json!({
        "name": post.name,
        "status": post.status,
        "approvalState": post.approval,
        "globalPostSchedule": post.scheduled_at.map(time::seconds),
        "initialContent": post.content,
        "initialMedia": [],
        "comment": (post.status == SocialStatus::Rejected).then_some("The price is last year's."),
        "connectedChannels": post.targets.iter().map(|it| target(it, false)).collect::<Value>(),
    }))
}

fn check_access(read: &Read<'_>) -> Result<(), Failure> {
    let status = match read.readings.social {
        Social::Enabled => return Ok(()),
        Social::NotFound => return Err(read.not_found()),
        Social::Forbidden => 403,
        Social::ErrorIn200 => 200,
    };
    Err(Failure {
        status,
        code: "SY90003",
        message: "The plan does not include Social",
    })
}

fn find_brand<'a>(read: &Read<'a>) -> Result<&'a Brand, Failure> {
    check_access(read)?;
    let brand = read.find(&read.account.brands, &read.id);
    brand.ok_or(read.not_found())
}

fn profile(read: &mut Read<'_>, id: &str, brand: &Brand) -> Value {
    read.shown.push(Kind::Brand.key(id));
    let channels = read
        .account
        .channels
        .values()
        .filter_map(|channel| channel.at(read.as_of));
    let connected = channels
        .filter(|it| it.brand == id && it.archived_at.is_none())
        .count();
    let (zone, hours) = Brand::ZONE;
    json!({
        "id": id,
        "profileName": brand.name,
        "archived": brand.archived,
        "connectedChannelCount": connected,
        "timezone": {"tzCode": zone, "label": zone, "name": zone, "utc": format!("{hours:+03}:00")},
    })
}

fn row(read: &mut Read<'_>, id: &str, post: &SocialPost) -> Value {
    read.shown.push(Kind::SocialPost.key(id));
    let abridged = read.readings.social_list_is_abridged;
    let targets = post
        .targets
        .iter()
        .take(if abridged { 1 } else { usize::MAX });
    let mut row = json!({
        "socialPostId": id,
        "socialProfileDetailsId": post.brand,
        "name": post.name,
        "status": post.status,
        "approvalState": post.approval,
        "createdAt": time::seconds(post.created_at),
        "createdBy": post.created_by,
        "publishedOn": post.published_on.map(time::seconds),
        "platforms": post.targets.iter().map(|it| it.network).collect::<Vec<_>>(),
        "socialPlatformIds": post.targets.iter().map(|it| it.network.id()).collect::<Value>(),
        "connectedChannels": targets.map(|it| target(it, abridged)).collect::<Value>(),
    });
    if !abridged {
        row["globalPostSchedule"] = json!(post.scheduled_at.map(time::seconds));
    }
    if read.text("fetchPostContent") == Some("true") {
        let first_sentence = post
            .content
            .split_inclusive('.')
            .next()
            .filter(|_| abridged);
        row["content"] = json!({
            "message": first_sentence.unwrap_or(&post.content),
            "images": [],
            "liveLink": post.targets.iter().find_map(|it| it.link.as_ref()),
        });
    }
    row
}

fn target(target: &Target, abridged: bool) -> Value {
    let mut entry = json!({
        "id": target.channel,
        "platform": target.network,
        "status": target.status,
        "liveLink": target.link,
        "error": target.error(),
    });
    if !abridged {
        entry["socialPlatformId"] = json!(target.network.id());
        entry["reason"] = json!(target.reason());
        entry["archived"] = json!(target.status == "ARCHIVED");
    }
    entry
}
