//! How long the API and the console take to answer, one request at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mirror_model::Change;
use mirror_pipeline::{Clock, SystemClock};
use reqwest::header::{COOKIE, SET_COOKIE};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;

use super::account::LargeAccount;
use crate::Rows;
use crate::{percentile, percentiles};

const REQUESTS: usize = 40;
const TIMED_CHANGES: usize = 60;

/// Not a round number, so that the changes fall at every point of the server's polls.
const BEFORE_A_WEBHOOK: Duration = Duration::from_millis(137);

const API: [(&str, &str); 7] = [
    ("100 reviews", "/v1/records/review"),
    (
        "100 reviews of one location",
        "/v1/records/review?location=7050",
    ),
    ("100 locations", "/v1/records/location"),
    ("Attention", "/v1/attention"),
    ("Ratings by location, all time", "/v1/ratings"),
    ("Ratings by location, 30 days", "/v1/ratings?since=30d"),
    ("Status", "/v1/status"),
];

const CONSOLE: [(&str, &str); 20] = [
    ("Overview", "/"),
    ("Needs attention", "/attention"),
    ("Reviews", "/reviews"),
    (
        "Reviews, poor and unanswered",
        "/reviews?stars=1-2&answered=no",
    ),
    (
        "Reviews, a search that finds nothing",
        "/reviews?q=xylophone",
    ),
    ("Stores", "/stores"),
    ("Stores, by rating", "/stores?sort=rating"),
    (
        "Stores, by trend over a year",
        "/stores?days=365&sort=trend",
    ),
    ("Stores, of one folder", "/stores?store=folder:North"),
    ("Reviews, of one folder", "/reviews?store=folder:North"),
    (
        "Needs attention, in one folder",
        "/attention?store=folder:North",
    ),
    ("Compare by folder", "/compare"),
    ("Monthly report", "/report?every=month"),
    ("A store", "/stores/7050"),
    ("Listings", "/listings"),
    ("A record", "/records/review/REVIEW"),
    ("Activity: webhooks", "/activity"),
    ("Activity: changes", "/activity/changes"),
    ("Destinations", "/destinations"),
    ("Settings", "/settings"),
];

fn client() -> Result<Client> {
    let redirects = reqwest::redirect::Policy::none();
    Ok(Client::builder().no_proxy().redirect(redirects).build()?)
}

/// The p95 in milliseconds, and the answer's size. The first request is not timed.
async fn time(request: impl Fn() -> RequestBuilder) -> Result<(u128, usize)> {
    let (mut times, mut size) = (Vec::new(), 0);
    for _ in 0..=REQUESTS {
        let started = Instant::now();
        let response = request().send().await?;
        let (status, url) = (response.status(), response.url().clone());
        ensure!(status == StatusCode::OK, "{url} answered {status}");
        size = response.bytes().await?.len();
        times.push(started.elapsed());
    }
    Ok((percentile(&mut times[1..], 95).as_millis(), size))
}

pub(super) async fn time_api(account: &LargeAccount, url: &str) -> Result<Rows> {
    let (client, mut rows) = (client()?, Vec::new());
    for (name, path) in API {
        let key = account.new_key().await?;
        let (p95, _) = time(|| client.get(format!("{url}{path}")).bearer_auth(&key)).await?;
        rows.push((name, p95.to_string()));
    }
    Ok(rows)
}

pub(super) async fn time_console(account: &LargeAccount, url: &str) -> Result<Rows> {
    let (client, mut rows) = (client()?, Vec::new());
    for (name, path) in CONSOLE {
        let form = [("key", account.new_key().await?)];
        let signed_in = client
            .post(format!("{url}/sign-in"))
            .form(&form)
            .send()
            .await?;
        let cookie = signed_in.headers().get(SET_COOKIE).context("no session")?;
        let cookie = cookie.to_str()?.split(';').next().unwrap_or_default();
        let page = format!("{url}{}", path.replace("REVIEW", &account.a_review));
        let (p95, size) = time(|| client.get(&page).header(COOKIE, cookie)).await?;
        rows.push((name, format!("{p95} ({})", size.div_ceil(1000))));
    }
    Ok(rows)
}

#[derive(Deserialize)]
struct Changes {
    data: Vec<Change>,
    next: String,
}

/// It leaves the log with entries, and a paused destination that has yet to get them.
pub(super) async fn time_waits(account: &LargeAccount) -> Result<Rows> {
    let (client, key) = (client()?, account.new_key().await?);
    let mirror = &account.mirror;
    let server = mirror.serve().await?;
    mirror.run(&["destination", "add", "app", "--url", "http://127.0.0.1:9"])?;
    mirror.run(&["destination", "pause", "app"])?;
    let (mut after, mut delays) = (String::new(), Vec::new());
    for number in 0..TIMED_CHANGES {
        let waiting = async {
            let url = format!("{}/v1/changes?wait=60&after={after}", server.web_url);
            let response = client.get(url).bearer_auth(&key).send().await?;
            let page: Changes = response.error_for_status()?.json().await?;
            anyhow::Ok((page, SystemClock.now()))
        };
        let posting = async {
            tokio::time::sleep(BEFORE_A_WEBHOOK).await;
            server.post_review(number).await
        };
        let ((page, answered_at), ()) = tokio::try_join!(waiting, posting)?;
        let change = page.data.last().context("the wait ended with no change")?;
        delays.push(answered_at.since(change.changed_at));
        after = page.next;
    }
    Ok(percentiles(delays))
}
