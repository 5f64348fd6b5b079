//! The alerts of promise 9. What is owed is worked out here from `docs/destinations.md`, and each
//! alert is recognised by a few words, so none of the product's code vouches for itself.

use mirror_model::{Change, DAY, Kind, Origin, State, Time};
use serde_json::Value;

use super::{Promise, Violation};
use crate::downstream::{Downstream, Receiver, Request};
use crate::world::FaultyWorld;

const MAX_POOR_RATING: f64 = 2.0;

pub(super) struct OwedAlert {
    change: Change,
    /// What names it, also in a summary.
    mark: String,
    /// What a message of its own has as well.
    details: Vec<String>,
}

/// Each alert had a message of its own, or a place in a summary.
pub(super) fn sent(side: &Downstream) -> Vec<Violation> {
    let seen = side.seen();
    let taken = seen.taken.iter().filter(|it| it.to == Receiver::Chat);
    let mut messages = Vec::from_iter(taken.map(ChatMessage::of));
    // Messages of one alert are used up first, and then the summaries that show all that they hold.
    messages.sort_by_key(|message| (message.is_summary, message.is_cut()));
    let mut violations = Vec::new();
    for alert in owed(&side.world) {
        side.world.journal().totals.chat_alerts += 1;
        match (messages.iter_mut()).find(|it| it.alerts > 0 && it.may_hold(&alert)) {
            Some(message) => message.alerts -= 1,
            None => {
                let Change { key, version, .. } = &alert.change;
                let detail = format!("the alert for {key} v{version} never reached the chat");
                violations.push(Promise::DestinationsGetAll.broken_for(key, detail));
            }
        }
    }
    violations
}

pub(super) fn is_about_one_of(alerts: &[OwedAlert], request: &Request) -> bool {
    let message = ChatMessage::of(request);
    alerts.iter().any(|alert| message.shows(alert))
}

pub(super) fn owed(world: &FaultyWorld) -> Vec<OwedAlert> {
    let journal = world.journal();
    let changes = journal.changes.iter().map(|(change, _)| change);
    let news = changes.filter(|change| change.origin != Origin::Backfill);
    news.filter_map(alert_for).collect()
}

fn alert_for(change: &Change) -> Option<OwedAlert> {
    let text = |field: &str| Some(change.after.get(field)?.as_str()?.to_owned());
    let begins = |is_in_trouble: fn(&State) -> bool| {
        !change.deleted && is_in_trouble(&change.after) && !change.before.iter().any(is_in_trouble)
    };
    let (mark, details) = match change.key.kind {
        Kind::Review if begins(is_poor) && !is_an_old_find(change) => {
            let stars = format!("({} of 5 stars)", rating(&change.after)?);
            let details = [
                Some(stars),
                text("author_name"),
                change.location_name.clone(),
            ];
            (text("permalink")?, Vec::from(details))
        }
        Kind::ConnectedAccount if begins(needs_reauthorizing) => {
            let title = format!("Your {} connection needs", name_of(text("platform")?)?);
            (title, vec![text("email")])
        }
        Kind::SocialChannel if is_lost(change) => {
            let title = format!("Your {} channel needs", name_of(text("platform")?)?);
            (
                title,
                vec![text("display_name").map(|name| format!("Channel: {name}\n"))],
            )
        }
        _ => return None,
    };
    Some(OwedAlert {
        change: change.clone(),
        mark,
        details: details.into_iter().flatten().collect(),
    })
}

fn rating(review: &State) -> Option<f64> {
    review.get("rating")?.as_f64()
}

fn is_poor(review: &State) -> bool {
    rating(review).is_some_and(|stars| stars <= MAX_POOR_RATING)
}

fn is_an_old_find(change: &Change) -> bool {
    let date = (change.after.get("date")).and_then(|it| it.as_str()?.parse::<Time>().ok());
    change.origin != Origin::Webhook
        && change.before.as_ref().and_then(rating).is_none()
        && date.is_some_and(|date| change.changed_at.since(date) > DAY * 30)
}

fn needs_reauthorizing(account: &State) -> bool {
    account
        .get("status")
        .is_some_and(|it| it == "reauth_required")
}

/// It went offline, and a webhook said that it was lost, or none came to say why.
fn is_lost(change: &Change) -> bool {
    let went_offline = change.deleted && change.changed.iter().any(|field| field == "deleted");
    let is_said_to_be = change
        .events
        .iter()
        .any(|it| it == "social_connection.archived");
    let is_unexplained = change.origin == Origin::Recovered && change.before.is_some();
    went_offline && (is_said_to_be || is_unexplained)
}

struct ChatMessage {
    /// All its text, without the zero-width spaces that break addresses.
    text: String,
    is_summary: bool,
    /// How many alerts it stands for.
    alerts: usize,
}

impl ChatMessage {
    fn of(request: &Request) -> Self {
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let summarized = (body["text"].as_str())
            .and_then(|title| title.split_once(" more alert")?.0.parse().ok());
        Self {
            text: text_in(&body).replace('\u{200b}', ""),
            is_summary: summarized.is_some(),
            alerts: summarized.unwrap_or(1),
        }
    }

    fn is_cut(&self) -> bool {
        self.text
            .contains("more, for which this message has no room")
    }

    fn shows(&self, alert: &OwedAlert) -> bool {
        let has_details = alert.details.iter().all(|it| self.text.contains(it));
        self.text.contains(&alert.mark) && (self.is_summary || has_details)
    }

    fn may_hold(&self, alert: &OwedAlert) -> bool {
        self.shows(alert) || self.is_cut()
    }
}

fn text_in(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(text_in).collect(),
        Value::Object(members) => members.values().map(text_in).collect(),
        _ => String::new(),
    }
}

fn name_of(platform: String) -> Option<String> {
    let mut name = platform.replace("linkedin", "LinkedIn");
    name.get_mut(..1)?.make_ascii_uppercase();
    Some(name)
}
