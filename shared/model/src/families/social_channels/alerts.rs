//! The alert for a social channel that went offline without anyone asking.

use crate::notice::{AlertSpec, Case, Explanation, capitalized};
use crate::record::parent_in;
use crate::related::find;
use crate::{AlertKind, Kind, Notice, Origin, Record, Related};

const LOST: &str = "social_connection.archived";
const CONNECTED: &str = "social_connection.connected";

pub(super) static SOCIAL_CHANNEL: AlertSpec = AlertSpec {
    trouble: |channel| channel.deleted.then_some(AlertKind::ChannelLost),
    explained_by: Some(Explanation {
        event: LOST,
        fields: &[],
    }),
    related: |case| {
        let keys = [
            Some(case.key.clone()),
            parent_in(Kind::SocialChannel, case.state),
        ];
        Related::Records(keys.into_iter().flatten().collect())
    },
    describe,
};

enum Cause {
    Lost,
    /// REST shows a lost channel and a removed one alike.
    Unknown,
}

/// `None` for a channel that was removed on purpose, alone or with its brand.
fn cause(case: &Case, brand: Option<&Record>) -> Option<Cause> {
    if let Some(change) = case.change {
        if change.has_event(LOST) {
            return Some(Cause::Lost);
        }
        let went_unannounced = change.origin == Origin::Recovered && change.before.is_some();
        return went_unannounced.then_some(Cause::Unknown);
    }
    if brand.is_some_and(Record::is_dormant) {
        return None;
    }
    let channel = case.record?;
    let noted_at = &channel.tracking.noted_at;
    let (latest, _) = noted_at.iter().max_by_key(|(_, at)| **at)?;
    match latest.as_str() {
        LOST if channel.explanation().is_some() => Some(Cause::Lost),
        LOST | CONNECTED => Some(Cause::Unknown),
        _ => None,
    }
}

/// As the network writes it.
fn network_name(platform: &str) -> String {
    match platform {
        "linkedin" => "LinkedIn".into(),
        other => capitalized(other),
    }
}

fn describe(case: &Case) -> Option<Notice> {
    let brand = parent_in(Kind::SocialChannel, case.state).and_then(|key| find(case.related, &key));
    let summary = match cause(case, brand)? {
        Cause::Lost => "The channel lost its authorization, so nothing is posted to it.",
        Cause::Unknown => {
            "The channel went offline, and no webhook said whether that was on purpose. Nothing is posted to it."
        }
    };
    let platform = case.text("platform").map_or("social".into(), network_name);
    let notice = case
        .notice(
            &format!("Your {platform} channel needs re-authorizing"),
            "Reconnect it in the Listings API dashboard.",
        )
        .with_summary(summary)
        .with_detail("Brand", brand.and_then(|brand| brand.text("name")))
        .with_detail("Channel", case.text("display_name"))
        .with_detail("Reason", case.noted("/data/reason"));
    Some(notice)
}
