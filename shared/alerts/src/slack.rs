//! A message as Slack blocks. Only our own links are `mrkdwn`; all else is `plain_text`.

use mirror_model::{Link, json::cut};
use serde_json::{Value, json};

use crate::chat::{inert, inert_lines};
use crate::layout::{Room, Section, fit};

// Slack counts characters. Counting bytes errs on the safe side.
const MAX_HEADER: usize = 150;
const MAX_SECTION: usize = 3000;
const MAX_FIELD: usize = 2000;

/// A message holds 50 blocks, of which the header and the closing count take one each.
const ROOM: Room = Room {
    sections: 48,
    bytes: 12_000,
};

pub(crate) fn render(title: &str, sections: &[Section]) -> Value {
    let title = cut(&inert(title), MAX_HEADER);
    let mut blocks = vec![json!({ "type": "header", "text": plain_text(&title) })];
    blocks.extend(fit(sections, &ROOM, block));
    json!({
        // What a notification shows.
        "text": escaped(&title),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}

fn block(section: &Section) -> Value {
    let mut text = inert_lines(&section.lines);
    if let Some(heading) = &section.heading {
        text = format!("▌{}\n{text}", inert(heading));
    }
    let mut block = json!({ "type": "section", "text": plain_text(&cut(&text, MAX_SECTION)) });
    let links: Vec<Value> = section.links.iter().filter_map(link_field).collect();
    if !links.is_empty() {
        block["fields"] = links.into();
    }
    block
}

fn link_field((label, link): &(String, Link)) -> Option<Value> {
    let text = format!("<{}|{label}>", escaped(link.as_str()));
    (text.len() <= MAX_FIELD).then(|| json!({ "type": "mrkdwn", "text": text, "verbatim": true }))
}

fn plain_text(text: &str) -> Value {
    json!({ "type": "plain_text", "text": text, "emoji": false })
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
