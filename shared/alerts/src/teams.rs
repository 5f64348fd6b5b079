//! A message as an Adaptive Card 1.4. All text is in `TextRun`s, since a `TextBlock` renders
//! Markdown.

use mirror_model::{Link, json::cut};
use serde_json::{Value, json};

use crate::chat::{inert, inert_lines};
use crate::layout::{Room, Section, fit};

const MAX_TITLE_BYTES: usize = 400;
const MAX_SECTION_BYTES: usize = 3000;

/// Each line costs the JSON around it, and a review can be all line breaks.
const MAX_LINES: usize = 30;

/// Teams states a limit of 28 KB, and has refused less. With its title, a card stays under 18,000.
const ROOM: Room = Room {
    sections: usize::MAX,
    bytes: 16_000,
};

pub(crate) fn render(title: &str, sections: &[Section]) -> Value {
    let mut title = bold(&cut(&inert(title), MAX_TITLE_BYTES));
    title["size"] = "Medium".into();
    let mut body = vec![paragraph(title)];
    body.extend(fit(sections, &ROOM, container));
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.4",
                "msteams": { "width": "Full" },
                "body": body,
            },
        }],
    })
}

fn container(section: &Section) -> Value {
    let mut items = Vec::new();
    if let Some(heading) = &section.heading {
        items.push(paragraph(bold(&inert(heading))));
    }
    // Not every client honours a line break inside a `TextRun`, so each line is a paragraph.
    let text = cut(&inert_lines(&section.lines), MAX_SECTION_BYTES);
    for line in text.splitn(MAX_LINES, '\n').filter(|line| !line.is_empty()) {
        let mut line = paragraph(json!({ "type": "TextRun", "text": line.replace('\n', " ") }));
        line["spacing"] = "None".into();
        items.push(line);
    }
    if !section.links.is_empty() {
        let actions: Vec<Value> = section.links.iter().map(button).collect();
        items.push(json!({ "type": "ActionSet", "actions": actions }));
    }
    json!({ "type": "Container", "items": items })
}

fn button((label, link): &(String, Link)) -> Value {
    json!({ "type": "Action.OpenUrl", "title": label, "url": link.as_str() })
}

fn bold(text: &str) -> Value {
    json!({ "type": "TextRun", "text": text, "weight": "Bolder" })
}

fn paragraph(run: Value) -> Value {
    json!({ "type": "RichTextBlock", "inlines": [run] })
}
