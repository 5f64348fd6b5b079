//! Each brand's recent posts, and all of its posts.

use serde_json::json;

use super::rest::{STATUSES, summary};
use crate::change::is_one_of;
use crate::fields::{Fields, instant, number};
use crate::paging::by_offset;
use crate::{
    Api, ApiError, DAY, HOUR, Kind, Lookup, Page, PageRequest, RecordKey, Request, Sweep,
    SweepName, Target,
};

pub(super) const EDITABLE: &[&str] = STATUSES.split_at(3).0;
const POSTS_OF_BRAND: &str = "/social/brands/ID/posts";

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::recent(SweepName::RecentSocialPosts, HOUR, &[Kind::SocialPost]).for_each(
        Kind::Brand,
        &[POSTS_OF_BRAND],
        |api, page| Box::pin(list(api, page, true)),
    ),
    Sweep::full(SweepName::AllSocialPosts, DAY, &[Kind::SocialPost]).for_each(
        Kind::Brand,
        &[POSTS_OF_BRAND],
        |api, page| Box::pin(list(api, page, false)),
    ),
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
            // These are stored later, with the read by id. By then a null may be out of date, and the
            // vendor never clears any of them, so nulls are dropped.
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
