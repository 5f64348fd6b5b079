//! The alert for a social post that failed on at least one channel.

use serde_json::Value;

use super::rebuild::failed_items;
use crate::notice::{AlertSpec, Case, Condition};
use crate::record::parent_in;
use crate::related::find;
use crate::{AlertKind, Kind, Notice, Related};

pub(super) static SOCIAL_POST: AlertSpec = AlertSpec {
    trouble,
    explained_by: None,
    related: |case| Related::record(parent_in(Kind::SocialPost, case.state)),
    describe: |case| Some(describe(case)),
};

fn trouble(post: Condition) -> Option<AlertKind> {
    // A post that reached some of its channels may read `published`.
    let failed_in_part =
        post.is_live_and("status", &["published"]) && failed_items(post.state).next().is_some();
    let has_failed = failed_in_part || post.is_live_and("status", &["failed"]);
    has_failed.then_some(AlertKind::SocialPostFailed)
}

fn describe(case: &Case) -> Notice {
    let brand = parent_in(Kind::SocialPost, case.state).and_then(|key| find(case.related, &key));
    let title = match brand.and_then(|brand| brand.text("name")) {
        Some(brand) => format!("A social post for {brand} failed"),
        None => "A social post failed".into(),
    };
    let mut notice = case
        .notice(
            &title,
            "Fix the cause in the Listings API dashboard, and post it again where it failed.",
        )
        .with_detail("Post", case.text("name"))
        .with_quote(case.text("content"));
    for item in failed_items(case.state) {
        let text = |field: &str| item.get(field).and_then(Value::as_str);
        let platform = text("platform").unwrap_or("a channel");
        let reason = text("reason")
            .or(text("vendor_error"))
            .unwrap_or("no reason given");
        notice = notice.with_detail("Failed on", Some(&format!("{platform} ({reason})")));
    }
    notice
}
