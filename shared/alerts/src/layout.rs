//! A message as a list of sections, which each medium draws in its own way.

use std::collections::BTreeMap;

use mirror_model::{AlertKind, Link, LocationId, Notice, json};

/// So few that a section of a list stays within what Slack takes in one block.
const NOTICES_PER_SECTION: usize = 4;

/// How much of a title, or of a review, a list shows.
const MAX_EXCERPT_BYTES: usize = 240;

#[derive(Default)]
pub(crate) struct Section {
    pub(crate) heading: Option<String>,
    pub(crate) lines: Vec<Line>,
    /// Each with a label in our own words.
    pub(crate) links: Vec<(String, Link)>,
    /// How many notices of a list it shows. Only such a section may be left out for lack of room.
    notices: usize,
}

pub(crate) enum Line {
    /// The mirror's own words.
    Ours(String),
    /// Holds text that a reviewer, a customer or the vendor wrote.
    Foreign(String),
}

impl Line {
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Ours(text) | Self::Foreign(text) => text,
        }
    }
}

impl Section {
    pub(crate) fn of(lines: impl IntoIterator<Item = Line>) -> Self {
        Self {
            lines: lines.into_iter().collect(),
            ..Self::default()
        }
    }

    pub(crate) fn headed(mut self, heading: &str) -> Self {
        self.heading = Some(heading.to_owned());
        self
    }
}

pub(crate) fn of_notice(notice: &Notice) -> Vec<Section> {
    let fact = |(label, value)| Line::Foreign(format!("{label}: {value}"));
    let quote = notice.quote.as_ref();
    let mut advice = Section::of([Line::Ours(notice.advice.clone())]);
    (advice.links).extend(notice.link.clone().map(|link| ("Open".to_owned(), link)));
    let mut sections = vec![
        Section::of(notice.summary.clone().map(Line::Ours)),
        Section::of(notice.facts().into_iter().map(fact)),
        Section::of(quote.map(|text| Line::Foreign(format!("“{text}”")))),
        advice,
    ];
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// In the order in which a list shows them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// What has several stores, or none.
    Account,
    Store {
        label: String,
        id: LocationId,
    },
}

/// A count of each kind, and then the notices by store.
pub(crate) fn of_list(notices: &[Notice]) -> Vec<Section> {
    let mut counts = BTreeMap::<AlertKind, usize>::new();
    let mut groups = BTreeMap::<Group, Vec<&Notice>>::new();
    for notice in notices {
        *counts.entry(notice.kind).or_default() += 1;
        let group = match &notice.stores[..] {
            [store] => Group::Store {
                label: store.label(),
                id: store.id,
            },
            _ => Group::Account,
        };
        groups.entry(group).or_default().push(notice);
    }
    if counts.is_empty() {
        return vec![Section::of([Line::Ours("Nothing needs attention.".into())])];
    }

    let count =
        |(kind, count): (AlertKind, usize)| Line::Ours(format!("{}: {count}", kind.label()));
    let mut sections = vec![Section::of(counts.into_iter().map(count))];
    let mut number = 0;
    for (group, notices) in groups {
        let heading = match group {
            Group::Account => "Your account".to_owned(),
            Group::Store { label, .. } => excerpt(&label),
        };
        for notices in notices.chunks(NOTICES_PER_SECTION) {
            let mut section = Section {
                heading: Some(heading.clone()),
                notices: notices.len(),
                ..Section::default()
            };
            for notice in notices {
                number += 1;
                add_entry(&mut section, number, notice);
            }
            sections.push(section);
        }
    }
    sections
}

fn add_entry(section: &mut Section, number: usize, notice: &Notice) {
    let lines = &mut section.lines;
    lines.push(Line::Foreign(format!(
        "({number}) {}",
        excerpt(&notice.title)
    )));
    if notice.kind == AlertKind::MirrorProblem {
        lines.extend(notice.summary.clone().map(Line::Ours));
    } else if notice.kind == AlertKind::PoorReview {
        let quote = notice.quote.as_deref();
        lines.extend(quote.map(|text| Line::Foreign(format!("“{}”", excerpt(text)))));
    } else {
        // The heading names a single store already.
        let facts = match notice.stores.len() {
            1 => notice.details.clone(),
            _ => notice.facts(),
        };
        let fact = |(label, value)| Line::Foreign(excerpt(&format!("{label}: {value}")));
        lines.extend(facts.into_iter().take(2).map(fact));
    }
    lines.push(Line::Ours(notice.advice.clone()));
    let link = notice.link.clone();
    (section.links).extend(link.map(|link| (format!("Open ({number})"), link)));
}

fn excerpt(text: &str) -> String {
    json::cut(&text.replace(['\n', '\t'], " "), MAX_EXCERPT_BYTES)
}

/// What a medium takes in one message, with some left over for the title and the envelope.
pub(crate) struct Room {
    pub(crate) sections: usize,
    pub(crate) bytes: usize,
}

/// Draws as many sections as there is room for, and ends by saying how many alerts that left out.
pub(crate) fn fit<T: ToString>(
    sections: &[Section],
    room: &Room,
    draw: impl Fn(&Section) -> T,
) -> Vec<T> {
    let (mut drawn, mut bytes) = (Vec::new(), 0);
    for (index, section) in sections.iter().enumerate() {
        let next = draw(section);
        bytes += next.to_string().len();
        if section.notices > 0 && (bytes > room.bytes || drawn.len() >= room.sections) {
            let left_out: usize = sections[index..].iter().map(|rest| rest.notices).sum();
            let line = format!("And {left_out} more, for which this message has no room.");
            drawn.push(draw(&Section::of([Line::Ours(line)])));
            break;
        }
        drawn.push(next);
    }
    drawn
}
