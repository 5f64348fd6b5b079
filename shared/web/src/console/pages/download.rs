//! The inbox's selection, as a CSV file.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mirror_query::text::spreadsheet_cell;
use mirror_query::{Thread, time_zone_named};
use serde_json::{Value, json};

use super::reviews::selection;
use crate::console::layout::Drawn;
use crate::console::session::Session;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;
use crate::turns::Lane;

/// Without it, Excel reads a file in the machine's legacy encoding.
pub(super) const BYTE_ORDER_MARK: &str = "\u{FEFF}";

const REVIEWS_PER_READ: usize = 500;

/// Each heading, and the review's column that it shows. `answered` and `replies` follow.
const COLUMNS: [(&str, &str); 11] = [
    ("id", "id"),
    ("date", "date"),
    ("store_id", "location_id"),
    ("store", "location_name"),
    ("type", "type"),
    ("stars", "rating"),
    ("author", "author_name"),
    ("title", "title"),
    ("text", "content"),
    ("source", "source"),
    ("link", "permalink"),
];

pub(in crate::console) async fn reviews(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let (viewer, limits) = (session.viewer(), &site.options);
    let query = selection(&session, &params).await?;
    let zone = time_zone_named(params.text("times")).ok();
    session.caller.place.take_turn(Lane::Downloads).await;
    let mut file = Vec::from(BYTE_ORDER_MARK);
    let headings = COLUMNS
        .iter()
        .map(|(heading, _)| *heading)
        .chain(["answered", "replies"]);
    append(&mut file, [headings.map(Value::from).collect()]);

    let (started, mut after) = (Instant::now(), None);
    loop {
        let page = viewer.inbox(&query, after, REVIEWS_PER_READ).await?;
        append(
            &mut file,
            page.threads
                .iter()
                .map(|thread| cells(thread, zone.as_ref())),
        );
        after = page.next;
        let is_too_slow = after.is_some() && started.elapsed() > limits.longest_download;
        if is_too_slow || file.len() > limits.largest_download_bytes {
            let detail = format!(
                "a download can hold {} MiB and take {} seconds, and this selection needs more: go back and choose one store or fewer days, or use `listings-mirror list review --format csv`",
                limits.largest_download_bytes >> 20,
                limits.longest_download.as_secs(),
            );
            return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
        }
        if after.is_none() {
            break;
        }
    }
    Ok(attachment("reviews.csv", file))
}

pub(super) fn attachment(name: &str, file: Vec<u8>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!(r#"attachment; filename="{name}""#),
        ),
    ];
    (headers, file).into_response()
}

/// `zone` is the viewer's, if the script has sent it. Without it, the date stays in UTC.
fn cells(thread: &Thread, zone: Option<&TimeZone>) -> Vec<Value> {
    let written = thread
        .review
        .record
        .date()
        .and_then(|date| date.parse::<Timestamp>().ok());
    let own = COLUMNS
        .iter()
        .map(|(_, column)| match (*column, written, zone) {
            ("date", Some(time), Some(zone)) => {
                json!(time.display_with_offset(zone.to_offset(time)).to_string())
            }
            _ => json!(thread.review.cells.get(*column)),
        });
    let replies = Vec::from_iter(
        thread
            .replies
            .iter()
            .filter_map(|reply| reply.text("content")),
    );
    own.chain([thread.is_answered().into(), replies.join("\n\n").into()])
        .collect()
}

pub(super) fn append(file: &mut Vec<u8>, rows: impl IntoIterator<Item = Vec<Value>>) {
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(file);
    for row in rows {
        let written = csv.write_record(row.iter().map(spreadsheet_cell));
        written.expect("rows of one length can be written to memory");
    }
}
