//! Every path that is served, with the key under `data` that holds its answer.

use percent_encoding::percent_decode_str;

use super::{
    analytics, connections, locations, posts,
    read::{Answer, Read},
    reviews, social,
};
use crate::Readings;

pub(super) struct Route {
    pub path: &'static str,
    key: &'static str,
    pub answer: fn(&mut Read<'_>) -> Answer,
}

const fn route(
    path: &'static str,
    key: &'static str,
    answer: fn(&mut Read<'_>) -> Answer,
) -> Route {
    Route { path, key, answer }
}

#[rustfmt::skip]
static ROUTES: &[Route] = &[
    route("/locations",                                "allLocations",               locations::list),
    route("/locations/search",                         "searchLocations",            locations::search),
    route("/locations-by-ids",                         "getLocationsByIds",          locations::by_ids),
    route("/locations/{id}/listings/premium",          "listingsForLocation",        connections::listings),
    route("/connected-accounts",                       "connectedAccountsInfo",      connections::list),
    route("/connected-accounts/{id}/details",          "connectedAccountDetails",    connections::details),
    route("/locations/{id}/reviews",                   "interactions",               reviews::of_location),
    route("/rollup_interactions",                      "rollupInteractions",         reviews::rollup),
    route("/reviewDetails",                            "interactionDetails",         reviews::details),
    route("/locations/{id}/review-analytics-overview", "interactionsAnalyticsStats", analytics::overview),
    route("/locations/{id}/review-analytics-timeline", "interactionsChartData",      analytics::timeline),
    route("/locations/{id}/posts",                     "postsByLocation",            posts::single),
    route("/locations/{id}/bulk-posts",                "rollupSocialPosts",          posts::bulk),
    route("/posts/{id}",                               "socialPostView",             posts::by_id),
    route("/bulk-posts/{id}",                          "socialPostView",             posts::by_id),
    route("/social/brands",                            "listSocialProfiles",         social::brands),
    route("/social/brands/{id}",                       "getSocialProfileDetails",    social::brand),
    route("/social/brands/{id}/connections", "listConnectedChannelWithSocialProfile", social::channels),
    route("/social/brands/{id}/posts",                 "getSocialMediaPostByList",   social::posts),
    route("/social/posts/{id}",                        "getSocialMediaPost",         social::post),
];

static UNKNOWN: Route = route("unknown", "result", |read| Err(read.not_found()));

impl Route {
    /// The route of a path, and the id in it.
    pub(super) fn find(path: &str) -> (&'static Self, String) {
        let found = path.strip_prefix("/api/v4").and_then(|path| {
            ROUTES
                .iter()
                .find_map(|route| Some((route, route.id_in(path)?)))
        });
        let (route, id) = found.unwrap_or((&UNKNOWN, ""));
        (
            route,
            percent_decode_str(id).decode_utf8_lossy().into_owned(),
        )
    }

    pub(super) fn key(&self, readings: &Readings) -> &'static str {
        if readings.bulk_view_has_own_key && self.path == "/bulk-posts/{id}" {
            "socialPostViewBulk"
        } else {
            self.key
        }
    }

    fn id_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some((before, after)) = self.path.split_once("{id}") else {
            return (path == self.path).then_some("");
        };
        path.strip_prefix(before)?
            .strip_suffix(after)
            .filter(|id| !id.contains('/'))
    }
}
