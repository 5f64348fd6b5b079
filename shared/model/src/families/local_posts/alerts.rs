//! The alert for a local post that a site rejected.

use serde_json::Value;

use crate::fields::members;
use crate::notice::{AlertSpec, Case, Condition, Explanation};
use crate::{AlertKind, Notice, State};

pub(super) static LOCAL_POST: AlertSpec = AlertSpec {
    trouble,
    explained_by: Some(Explanation {
        event: "local_post.rejected",
        fields: &["status"],
    }),
    related: |case| case.own_record(),
    describe: |case| Some(describe(case)),
};

/// The entries of `publish_details` for the sites that refused the post.
fn refusals(post: &State) -> impl Iterator<Item = &Value> {
    let sites = post.get("publish_details").map_or(&[][..], members);
    sites.iter().filter(|site| {
        let status = site["status"].as_str().unwrap_or_default();
        status.eq_ignore_ascii_case("rejected") || status.eq_ignore_ascii_case("error")
    })
}

fn trouble(post: Condition) -> Option<AlertKind> {
    // Google's entry covers all of a post's locations, while `status` is about this one.
    let is_google = |site: &Value| {
        (site["site"].as_str()).is_some_and(|name| name.eq_ignore_ascii_case("google"))
    };
    let refused_elsewhere = !post.deleted && refusals(post.state).any(|site| !is_google(site));
    let is_rejected = post.is_live_and("status", &["rejected"]) || refused_elsewhere;
    is_rejected.then_some(AlertKind::LocalPostRejected)
}

fn describe(case: &Case) -> Notice {
    let mut notice = case
        .notice(
            &format!("A post for {} was rejected", case.store_label()),
            "Correct the post in the Listings API dashboard, and publish it again.",
        )
        .with_detail("Post", case.text("name"))
        .with_detail("Reason", case.noted("/data/rejection_reason"))
        .with_quote(case.text("content"));
    for site in refusals(case.state) {
        let name = site["site"].as_str().unwrap_or("a site");
        let error = site["submission_error"]
            .as_str()
            .unwrap_or("no reason given");
        notice = notice.with_detail("Refused by", Some(&format!("{name} ({error})")));
    }
    notice
}
