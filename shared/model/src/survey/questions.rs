//! The questions that the vendor's sources leave open, as far as reading can settle them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::families::locations::rest::id_of;
use crate::fields::members;
use crate::{Api, ApiError, DAY, Families, Kind, LocationId, Request, Time};

type Sides = BTreeMap<&'static str, Value>;

const PAGE_SIZE: usize = 20;

pub(super) async fn ask(api: &mut dyn Api, families: &Families, now: Time) -> Sides {
    let mut asker = Asker {
        api,
        sides: Sides::new(),
    };
    if let Some(location) = asker.of_locations().await {
        if families.reads(Kind::Listing) {
            asker.of_listings(location).await;
        }
        if families.reads(Kind::LocalPost) {
            asker.of_posts(location).await;
        }
    }
    if families.reads(Kind::Review)
        && let Some((location, day)) = asker.of_reviews(now).await
        && families.reads(Kind::ReviewStats)
    {
        asker.of_statistics(location, day, now).await;
    }
    if families.reads(Kind::Brand) {
        let side = match asker
            .get(Request::new("/social/brands", &["listSocialProfiles"]))
            .await
        {
            Ok(_) => Some("enabled"),
            Err(ApiError::Forbidden(_)) => Some("forbidden"),
            Err(ApiError::NotFound(_)) => Some("not_found"),
            Err(_) => None,
        };
        asker.note("social", side);
    }
    asker.sides
}

struct Asker<'a> {
    api: &'a mut dyn Api,
    sides: Sides,
}

/// What a list makes of a `sortOrder`.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Honoured,
    Ignored,
    Refused,
}

impl Asker<'_> {
    fn note(&mut self, question: &'static str, side: Option<impl serde::Serialize>) {
        self.sides.insert(question, json!(side));
    }

    async fn get(&mut self, request: Request) -> Result<Value, ApiError> {
        match self.api.get(request.clone()).await {
            Err(ApiError::AskAgain) => self.api.get(request).await,
            other => other,
        }
    }

    /// `Some(None)` if it was refused, and `None` if it failed otherwise.
    async fn get_unless_refused(&mut self, request: Request) -> Option<Option<Value>> {
        match self.get(request).await {
            Ok(result) => Some(Some(result)),
            Err(ApiError::Refused(_)) => Some(None),
            Err(_) => None,
        }
    }

    async fn of_locations(&mut self) -> Option<LocationId> {
        let request = Request::new("/locations", &["allLocations"]).with("first", PAGE_SIZE);
        let list = self.get(request).await.ok()?;
        let (info, listed) = (&list["pageInfo"], nodes(&list));
        let (first, location) = (listed.first()?, id_of(listed.first()?)?);
        let is_whole = info["total"] == listed.len();
        self.note("end_cursor_is_missing", Some(info["endCursor"].is_null()));
        self.note(
            "has_next_page_past_the_end",
            info["hasNextPage"].as_bool().filter(|_| is_whole),
        );
        self.note(
            "location_list_is_abridged",
            Some(first.get("moreHours").is_none()),
        );
        self.note(
            "location_list_lacks_updated_at",
            Some(first.get("updatedAt").is_none()),
        );

        let mut found = Vec::new();
        for name in ["ids", "locationIds"] {
            let request = Request::new("/locations-by-ids", &["getLocationsByIds"]);
            let answer = self.get_unless_refused(request.with(name, json!([location.global()])));
            found.push(
                answer
                    .await
                    .map(|it| it.and_then(|nodes| nodes.get(0).cloned())),
            );
        }
        let side = match found[..] {
            [Some(Some(_)), Some(Some(_))] => Some("either"),
            [Some(Some(_)), Some(None)] => Some("ids"),
            [Some(None), Some(Some(_))] => Some("location_ids"),
            _ => None,
        };
        self.note("by_ids_parameter", side);
        let node = found.into_iter().flatten().flatten().next();
        self.note(
            "by_ids_is_abridged",
            node.map(|it| it.get("googleVerificationStatus").is_none()),
        );
        Some(location)
    }

    async fn of_listings(&mut self, location: LocationId) {
        let mut lists = Vec::new();
        for listing_type in [None, Some("premium"), Some("additional")] {
            let path = format!("/locations/{location}/listings/premium");
            let request = Request::new(path, &["listingsForLocation"]);
            lists.push(
                self.get_unless_refused(request.with_optional("listingType", listing_type))
                    .await,
            );
        }
        let side = match &lists[..] {
            [Some(Some(_)), Some(None), _] => Some("refused"),
            [Some(None), Some(Some(_)), _] => Some("required"),
            [Some(Some(_)), Some(Some(premium)), Some(Some(additional))]
                if !members(premium).is_empty() =>
            {
                Some(if premium == additional {
                    "ignored"
                } else {
                    "honoured"
                })
            }
            _ => None,
        };
        self.note("listing_type", side);
    }

    async fn of_posts(&mut self, location: LocationId) {
        let single = Request::new(format!("/locations/{location}/posts"), &["postsByLocation"]);
        let bulk = Request::new(
            format!("/locations/{location}/bulk-posts"),
            &["rollupSocialPosts"],
        );
        let (single, bulk) = (
            self.get(single).await,
            self.get(bulk.with("tag", "all")).await,
        );
        let side = single.ok().zip(bulk.ok()).and_then(|(single, bulk)| {
            let (single, bulk) = (members(&single["records"]), members(&bulk["records"]));
            let is_in_bulk = |post: &Value| bulk.iter().any(|other| other["id"] == post["id"]);
            (!single.is_empty()).then(|| single.iter().any(is_in_bulk))
        });
        self.note("post_lists_overlap", side);
    }

    /// Returns the location and the time of a review.
    async fn of_reviews(&mut self, now: Time) -> Option<(LocationId, Time)> {
        let list = self.get(rollup()).await.ok()?;
        let reviews = nodes(&list);
        let (first, last) = (reviews.first()?, reviews.last()?);
        self.note(
            "review_lists_have_responses",
            Some(first.get("responses").is_some()),
        );

        let in_future = self
            .get(rollup().with("startDate", (now + DAY * 3).date()))
            .await;
        let counts = in_future.ok().map(|it| match it["totalCount"].as_u64() {
            None => "missing",
            Some(0) => "filtered",
            Some(_) => "unfiltered",
        });
        self.note("review_counts", counts);

        if date_of(first) != date_of(last) {
            let is_oldest_first = date_of(first) < date_of(last);
            self.note("oldest_first_by_default", Some(is_oldest_first));
            self.of_orders(&reviews, is_oldest_first).await;
        }
        let answered = reviews.iter().find(|review| review["responded"] == true);
        let takes_reply_ids = match answered {
            Some(review) => self.details_take_reply_of(review).await,
            None => None,
        };
        self.note("review_details_take_reply_ids", takes_reply_ids);

        let rated = reviews
            .iter()
            .find(|it| it["type"] == "Review" && it["rating"].is_number())?;
        LocationId::from_json(&rated["locationId"]).zip(date_of(rated))
    }

    async fn of_orders(&mut self, by_default: &[&Value], is_oldest_first: bool) {
        let opposite = if is_oldest_first {
            "NEWEST_FIRST"
        } else {
            "OLDEST_FIRST"
        };
        let as_list = self.order(by_default, json!([opposite]).to_string()).await;
        let as_word = self.order(by_default, opposite.into()).await;
        let spelling = match as_list.zip(as_word) {
            Some((Order::Honoured, Order::Honoured)) => Some("either"),
            Some((Order::Honoured, _)) => Some("array"),
            Some((Order::Refused, Order::Honoured)) => Some("bare_word"),
            Some((Order::Ignored, Order::Honoured)) => Some("bare_word_ignoring_array"),
            Some(_) => Some("neither"),
            None => None,
        };
        self.note("rollup_sort_order", spelling);
        let by_reply = match as_list {
            Some(Order::Honoured) => json!(["LAST_RESPONDED"]).to_string(),
            _ => "LAST_RESPONDED".into(),
        };
        let by_reply = self.order(by_default, by_reply).await;
        self.note("last_responded_order", by_reply);
    }

    async fn order(&mut self, by_default: &[&Value], sort_order: String) -> Option<Order> {
        let list = self.get_unless_refused(rollup().with("sortOrder", sort_order));
        Some(match list.await? {
            None => Order::Refused,
            Some(list) if nodes(&list) == by_default => Order::Ignored,
            Some(_) => Order::Honoured,
        })
    }

    async fn details_take_reply_of(&mut self, review: &Value) -> Option<bool> {
        let details = |id: &Value| {
            Request::new("/reviewDetails", &["interactionDetails"])
                .with("interactionIds", json!([id]))
        };
        let of_review = self.get(details(&review["id"])).await.ok()?;
        let reply = of_review["interactions"][0]["responses"][0].get("id")?;
        let of_reply = self.get(details(reply)).await.ok()?;
        Some(!members(&of_reply["interactions"]).is_empty())
    }

    /// `reviewed_at` is when the location got a review.
    async fn of_statistics(&mut self, location: LocationId, reviewed_at: Time, now: Time) {
        let over = |name: &str, key, start: Time, end: Time| {
            let request = Request::new(
                format!("/locations/{location}/review-analytics-{name}"),
                key,
            );
            request
                .with("startDate", start.date())
                .with("endDate", end.date())
        };
        let overview = |day| over("overview", &["interactionsAnalyticsStats"], day, day);
        let stat = |answer: Result<Value, ApiError>, name: &str| {
            let answer = answer.ok()?;
            members(&answer["stats"])
                .iter()
                .find(|it| it["name"] == name)?["value"]
                .as_f64()
        };
        let on_that_day = stat(self.get(overview(reviewed_at)).await, "new-reviews");
        self.note(
            "end_date_is_exclusive",
            on_that_day.map(|count| count == 0.0),
        );
        let in_future = stat(self.get(overview(now + DAY * 3)).await, "overall-rating");
        self.note(
            "overview_rating_is_all_time",
            in_future.map(|rating| rating > 0.0),
        );

        let fortnight = over("timeline", &["interactionsChartData"], now - DAY * 14, now);
        let step = match self.get(fortnight).await {
            Ok(timeline) if members(&timeline["data"]).len() >= 14 => Some("daily"),
            Ok(timeline) if (2..=3).contains(&members(&timeline["data"]).len()) => Some("weekly"),
            Err(ApiError::NotFound(_)) => Some("not_found"),
            _ => None,
        };
        self.note("review_timeline", step);
    }
}

fn rollup() -> Request {
    Request::new("/rollup_interactions", &["rollupInteractions"]).with("first", PAGE_SIZE)
}

fn nodes(list: &Value) -> Vec<&Value> {
    members(&list["edges"])
        .iter()
        .map(|edge| &edge["node"])
        .collect()
}

fn date_of(review: &Value) -> Option<Time> {
    review["date"].as_str()?.parse().ok()
}
