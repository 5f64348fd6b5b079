//! Reviews and their replies.

use std::collections::BinaryHeap;
use std::ops::Bound::{Excluded, Included};

use serde_json::{Value, json};

use super::read::{Answer, Failure, Read};
use crate::{
    Kind, LastRespondedOrder, Millis, ReviewCounts, SortOrder,
    account::{Feed, Reply, Review},
    ids::{global_id, parse_global_id},
    time::{self, HOUR},
};

#[derive(Clone, Copy, PartialEq)]
enum Order {
    NewestFirst,
    OldestFirst,
    LastResponded,
}

impl Order {
    /// What the list is sorted by, which its cursors hold.
    fn key(self, review: &Review) -> Millis {
        let replies = review.replies.iter().filter(|reply| !reply.is_archived());
        match self {
            Self::LastResponded => replies.map(|reply| reply.date).max().unwrap_or(0),
            Self::NewestFirst | Self::OldestFirst => review.date,
        }
    }
}

pub(super) fn of_location(read: &mut Read<'_>) -> Answer {
    let location = read.location()?;
    page(read, Some(location), SortOrder::Array)
}

pub(super) fn rollup(read: &mut Read<'_>) -> Answer {
    page(read, None, read.readings.rollup_sort_order)
}

pub(super) fn details(read: &mut Read<'_>) -> Answer {
    let missing = Failure {
        status: 400,
        code: "SY90001",
        message: "interactionIds is required",
    };
    let account = read.account;
    let mut nodes = Vec::new();
    for id in read
        .ids("interactionIds")?
        .filter(|ids| !ids.is_empty())
        .ok_or(missing)?
    {
        let parent = account.reply_parents.get(&id);
        let parent = parent.filter(|_| read.readings.review_details_take_reply_ids);
        let number = account.review_numbers.get(&id).or(parent);
        let review = number.and_then(|number| account.reviews[*number].at(read.as_of));
        nodes.extend(
            review
                .filter(|it| !it.deleted)
                .map(|it| node(read, it, true)),
        );
    }
    Ok(json!({"interactions": nodes}))
}

fn page(read: &mut Read<'_>, location: Option<u64>, spelling: SortOrder) -> Answer {
    let (account, as_of) = (read.account, read.as_of);
    let order = order(read, spelling)?;
    let filter = Filter::from_query(read)?;
    let mut dates = read.dates(read.text("startDate"), read.text("endDate"))?;
    let is_filtered = filter != Filter::default() || dates != (Millis::MIN..Millis::MAX);
    if read.readings.review_dates_are_local {
        dates = dates.start + 7 * HOUR..dates.end.saturating_add(7 * HOUR);
    }
    let after = read.after(parse_cursor)?;
    let hide_archived = location.is_none() && read.readings.rollup_hides_archived_locations;

    let no_reviews = Feed::default();
    let feed = account.feeds.get(&location).unwrap_or(&no_reviews);
    let listed = |&(_, number): &(Millis, usize)| {
        let review = account.reviews[number].at(as_of)?;
        let archived = || {
            account.locations[&review.location]
                .at(as_of)
                .is_some_and(|it| it.is_archived())
        };
        let hidden = review.deleted || hide_archived && archived();
        (!hidden && filter.admits(review)).then_some((number, review))
    };
    let (first, end) = ((dates.start, 0), (dates.end, 0));
    let mut by_reply = BinaryHeap::new();
    if order == Order::LastResponded {
        let all = feed.by_date.range(first..end).filter_map(listed);
        let places = all.map(|(number, review)| (order.key(review), number));
        by_reply.extend(places.filter(|place| after.is_none_or(|after| *place < after)));
    }
    let rest: Box<dyn Iterator<Item = _>> = match after.map(|after| after.clamp(first, end)) {
        _ if order == Order::LastResponded => Box::new(std::iter::from_fn(|| by_reply.pop())),
        _ if first == end => Box::new(std::iter::empty()),
        after if order == Order::NewestFirst => Box::new(
            feed.by_date
                .range(first..after.unwrap_or(end))
                .rev()
                .copied(),
        ),
        Some(cursor) if after >= Some(first) => Box::new(
            feed.by_date
                .range((Excluded(cursor), Included(end)))
                .copied()
                .filter(move |it| *it < end),
        ),
        _ => Box::new(feed.by_date.range(first..end).copied()),
    };
    let mut page = read.cursor_page(
        20,
        rest.filter_map(|it| listed(&it)),
        |read, (number, review)| {
            let mut node = node(read, review, read.readings.review_lists_have_responses);
            if location.is_none() {
                node["locationId"] = json!(review.location);
            }
            (
                global_id(
                    "Interaction",
                    format_args!("{}_{number}", order.key(review)),
                ),
                node,
            )
        },
    )?;
    page["totalCount"] = match read.readings.review_counts {
        ReviewCounts::Missing => Value::Null,
        ReviewCounts::Filtered if is_filtered => {
            json!(feed.by_date.range(first..end).filter_map(listed).count())
        }
        ReviewCounts::Filtered | ReviewCounts::Unfiltered => json!(feed.listed.at(as_of)),
    };
    Ok(page)
}

fn parse_cursor(cursor: &str) -> Option<(Millis, usize)> {
    let text: String = parse_global_id("Interaction", cursor)?;
    let (date, number) = text.split_once('_')?;
    Some((date.parse().ok()?, number.parse().ok()?))
}

fn order(read: &Read<'_>, spelling: SortOrder) -> Result<Order, Failure> {
    let by_default = Ok(match read.readings.oldest_first_by_default {
        true => Order::OldestFirst,
        false => Order::NewestFirst,
    });
    let Some(text) = read.text("sortOrder") else {
        return by_default;
    };
    let array = serde_json::from_str::<[String; 1]>(text);
    let word = match (&array, spelling) {
        (Ok(_), SortOrder::BareWordIgnoringArray) => return by_default,
        (Ok([word]), SortOrder::Array | SortOrder::Either) => word,
        (Ok(_), SortOrder::BareWord) | (Err(_), SortOrder::Array) => "",
        (Err(_), _) => text,
    };
    match (word, read.readings.last_responded_order) {
        ("NEWEST_FIRST", _) => Ok(Order::NewestFirst),
        ("OLDEST_FIRST", _) => Ok(Order::OldestFirst),
        ("LAST_RESPONDED", LastRespondedOrder::Honoured) => Ok(Order::LastResponded),
        ("LAST_RESPONDED", LastRespondedOrder::Ignored) => by_default,
        _ => Err(Failure::malformed("sortOrder is not valid")),
    }
}

#[derive(Default, PartialEq)]
struct Filter {
    categories: Option<Vec<String>>,
    sites: Option<Vec<String>>,
    ratings: Option<Vec<u8>>,
    response_statuses: Option<Vec<String>>,
    text: Option<String>,
}

impl Filter {
    fn from_query(read: &Read<'_>) -> Result<Self, Failure> {
        let category = read.text("category").map(|category| vec![category.into()]);
        Ok(Self {
            categories: read.json("categories")?.or(category),
            sites: read.json("siteUrls")?,
            ratings: read.json("ratingFilters")?,
            response_statuses: read.json("responseStatus")?,
            text: read.text("searchString").map(str::to_lowercase),
        })
    }

    fn admits(&self, review: &Review) -> bool {
        let allows = |wanted: &Option<Vec<String>>, word: &str| {
            wanted
                .as_ref()
                .is_none_or(|all| all.iter().any(|it| it.eq_ignore_ascii_case(word)))
        };
        let status = if review.response_count() > 0 {
            "RESPONDED"
        } else {
            "PENDING"
        };
        let content = review.content.as_deref().unwrap_or_default();
        allows(&self.categories, review.interaction.type_and_category().1)
            && allows(&self.sites, review.source)
            && allows(&self.response_statuses, status)
            && (self.ratings.as_ref())
                .is_none_or(|all| review.rating.is_some_and(|it| all.contains(&it)))
            && self
                .text
                .as_ref()
                .is_none_or(|text| content.to_lowercase().contains(text))
    }
}

fn node(read: &mut Read<'_>, review: &Review, with_responses: bool) -> Value {
    read.shown.push(Kind::Review.key(&review.id));
    let (type_name, category) = review.interaction.type_and_category();
    let count = if read.readings.synup_rest_spellings {
        "totalResponses"
    } else {
        "responseCount"
    };
    let mut node = json!({
        "id": review.id,
        "type": type_name,
        "category": category,
        "source": review.source,
        "title": review.title,
        "content": review.content,
        "authorName": review.author,
        "authorAvatar": review.avatar(),
        "rating": review.rating,
        "date": time::with_offset(review.date),
        "permalink": review.permalink(),
        "responded": review.response_count() > 0,
        count: review.response_count(),
        "canRespond": review.can_respond(),
        "notes": review.notes,
        "flaggedReason": review.flagged_reason,
    });
    if with_responses {
        let keep_archived = read.readings.archived_reply_stays_listed;
        let replies = review
            .replies
            .iter()
            .filter(|reply| keep_archived || !reply.is_archived());
        node["responses"] = replies.map(|reply| response(read, reply)).collect();
    }
    node
}

fn response(read: &mut Read<'_>, reply: &Reply) -> Value {
    read.shown.push(Kind::Reply.key(&reply.id));
    json!({
        "id": reply.id,
        "content": reply.content,
        "authorName": Reply::AUTHOR,
        "date": time::with_offset(reply.date),
        "interactionStatus": reply.status,
        "editedResponse": reply.edited,
        "remarks": reply.remarks(),
        "respondedBy": Reply::USER,
    })
}
