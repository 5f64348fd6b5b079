//! A message as plain text.

use crate::layout::{Room, Section, fit};

/// Gmail hides what lies past 102 KB, and SNS takes 256 KB.
const ROOM: Room = Room {
    sections: usize::MAX,
    bytes: 90_000,
};

pub(crate) fn render(sections: &[Section]) -> String {
    fit(sections, &ROOM, paragraph).concat()
}

fn paragraph(section: &Section) -> String {
    let mut text = String::new();
    if let Some(heading) = &section.heading {
        text += &format!("== {heading} ==\n");
    }
    for line in &section.lines {
        text += &format!("{}\n", line.text());
    }
    for (label, link) in &section.links {
        text += &format!("{label}: {}\n", link.as_str());
    }
    text + "\n"
}
