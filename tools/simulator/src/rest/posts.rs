//! Local posts.

use serde_json::{Value, json};

use super::read::{Answer, Failure, Read};
use crate::{
    Kind,
    account::Post,
    ids::{global_id, parse_global_id},
    time::{self, HOUR},
    words::ItemStatus,
};

pub(super) fn single(read: &mut Read<'_>) -> Answer {
    if read.text("tag").is_some() {
        return Err(Failure::malformed("This route takes no tag"));
    }
    list(read, false)
}

pub(super) fn bulk(read: &mut Read<'_>) -> Answer {
    list(read, true)
}

pub(super) fn by_id(read: &mut Read<'_>) -> Answer {
    let bare = read
        .id
        .parse()
        .ok()
        .filter(|_| read.readings.post_id_may_be_bare);
    let id = bare
        .or_else(|| parse_global_id("SocialPost", &read.id))
        .ok_or(read.not_found())?;
    let post = read
        .find(&read.account.posts, &id)
        .filter(|post| !(is_deleted(post) && read.readings.deleted_post_is_not_found))
        .ok_or(read.not_found())?;
    read.shown.extend(
        post.items
            .keys()
            .map(|location| Kind::LocalPost.pair(id, location)),
    );
    let by_location: Value = (post.items.iter())
        .filter(|(location, _)| post.has_site_stats(**location, read.readings))
        .map(
            |(location, status)| json!({"locationId": location, "siteStats": sites(post, *status)}),
        )
        .collect();
    Ok(json!({
        "socialPostId": global_id("SocialPost", id),
        "socialPostInfo": record(read, id, post),
        "socialPostAnalyticsByLocationId": by_location,
    }))
}

fn list(read: &mut Read<'_>, bulk: bool) -> Answer {
    let location = read.location()?;
    let readings = read.readings;
    let hide_deleted = readings.lists_hide_deleted_posts || readings.deleted_post_is_not_found;
    let mut posts: Vec<(u64, &Post)> = (read.account.posts_of(location))
        .filter_map(|id| Some((id, read.account.posts[&id].at(read.as_of)?)))
        .filter(|(_, post)| readings.post_lists_overlap || (post.items.len() > 1) == bulk)
        .filter(|(_, post)| !(hide_deleted && is_deleted(post)))
        .collect();
    posts.sort_by_key(|(_, post)| post.created_at);
    if read
        .json::<Value>("sortFields")?
        .is_none_or(|sort| sort["order"] != "Ascending")
    {
        posts.reverse();
    }
    let page = read.offset_page("perPage", 50, posts)?;
    read.shown.extend(
        page.items
            .iter()
            .map(|(id, _)| Kind::LocalPost.pair(id, location)),
    );
    let records = page.rows(|(id, post)| record(read, *id, post));
    Ok(json!({"pageInfo": page.info(), "records": records}))
}

fn is_deleted(post: &Post) -> bool {
    post.status() == ItemStatus::Deleted
}

/// A status for each site.
fn sites(post: &Post, status: ItemStatus) -> Value {
    post.submissions(status)
        .map(|(site, error)| json!({"site": site, "status": status, "submissionError": error}))
        .collect()
}

fn record(read: &Read<'_>, id: u64, post: &Post) -> Value {
    let status = match post.status() {
        ItemStatus::Publishing => json!("INPROGRESS"),
        ItemStatus::Published => json!("SUCCESS"),
        other => json!(other),
    };
    let message = |site: &&str| {
        let signed = *site != "GOOGLE" && post.is_on_google();
        let text = format!("{}{}", post.message, if signed { " #bakery" } else { "" });
        json!({"site": site, "message": text})
    };
    let links = post
        .link
        .iter()
        .map(|link| json!({"site": "GOOGLE", "link": link}));
    let image = |url| json!({"site": post.sites[0], "type": "IMAGE", "url": url});
    let button = |url| {
        json!({
            "site": post.sites[0],
            "type": {"value": "LEARN_MORE", "label": "Learn more"},
            "url": url,
            "tinyUrl": format!("https://short.example.com/{id}"),
        })
    };
    json!({
        "id": global_id("SocialPost", id),
        "name": post.name,
        "type": post.post_type,
        "status": status,
        "createdAt": time::date(post.created_at),
        "scheduledStartDate": post.starts_at.map(time::date),
        "scheduledEndDate": post.ends_at.map(time::date),
        "mediaUrl": post.image.iter().map(image).collect::<Value>(),
        "cta": post.button_url.iter().map(button).collect::<Value>(),
        // It keeps growing, and must not be taken for a change.
        "views": (read.as_of - post.created_at) / HOUR,
        "sites": post.sites,
        "locationIds": post.items.keys().collect::<Vec<_>>(),
        "message": post.sites.iter().map(message).collect::<Value>(),
        "postLinks": links.collect::<Value>(),
        "publishDetails": sites(post, post.status()),
    })
}
