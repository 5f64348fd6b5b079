//! Each location's posts, and the watch on posts that are being published.

use serde_json::Value;

use super::rest::{locations_of, observe};
use crate::change::is_one_of;
use crate::families::locations::rest::location_in;
use crate::paging::{ChoiceOf, by_offset};
use crate::{
    Api, ApiError, DAY, HOUR, Kind, LocationId, Lookup, MINUTE, Next, Page, PageRequest, Position,
    Request, Sweep, SweepName, Target,
};

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::recent(SweepName::PostsInFlight, HOUR, &[Kind::LocalPost]),
    Sweep::full(SweepName::LocalPosts, DAY, &[Kind::LocalPost])
        .at_best_every(MINUTE.saturating_mul(110))
        .for_each(
            Kind::Location,
            &["/locations/ID/posts", "/locations/ID/bulk-posts"],
            |api, page| Box::pin(list(api, page)),
        )
        .with_way_round(|position| {
            let bulk_list = (position.list == 0).then(|| Position::start_of(1));
            position.past_this_page().or(bulk_list)
        }),
];

/// Reads a location's posts, then its bulk posts unless the first list is known to have them too.
async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let location = location_in(&page.owner)?;
    let is_first_list = page.position.list == 0;
    let (request, size): (_, ChoiceOf<_>) = if is_first_list {
        let request = Request::new(format!("/locations/{location}/posts"), &["postsByLocation"]);
        (request, |quirks| &mut quirks.posts_page)
    } else {
        let path = format!("/locations/{location}/bulk-posts");
        let request = Request::new(path, &["rollupSocialPosts"]).with("tag", "all");
        (request, |quirks| &mut quirks.bulk_posts_page)
    };
    let mut listed = by_offset(api, request, ("perPage", size), "records", &page.position).await?;
    let lists_overlap = &mut api.quirks().posts_include_bulk_posts;
    if is_first_list && listed.items.iter().any(|post| locations_of(post).len() > 1) {
        lists_overlap.weigh(true);
    }
    if is_first_list && listed.next == Next::End && !lists_overlap.holds() {
        listed.next = Next::Page(Position::start_of(1));
    }
    let add = |page: &mut Page, post: &Value| add_listed(page, post, location);
    Ok(Page::of(Kind::LocalPost, &listed.items, listed.next, add))
}

/// Adds a post from the list of `listed_at`. The post itself says where it is.
fn add_listed(page: &mut Page, post: &Value, listed_at: LocationId) -> Option<()> {
    let locations = locations_of(post);
    let first = locations.iter().min().copied().unwrap_or(listed_at);
    if locations.len() <= 1 {
        page.found.push(observe(post, first, &Value::Null)?);
        return Some(());
    }
    // The list has one status for all locations. One read by id, made for the first, has each.
    let location = if locations.contains(&listed_at) {
        listed_at
    } else {
        first
    };
    let mut seen = observe(post, location, &Value::Null)?;
    let has_ended = is_one_of(&seen.fields, "status", &["deleted", "expired"]);
    if !has_ended {
        seen.fields.remove("status");
    }
    let is_due = !has_ended && location == first;
    let lookup = Lookup::unless_same(Target::new(seen.key), seen.fields, is_due);
    page.lookups.push(lookup);
    Some(())
}
