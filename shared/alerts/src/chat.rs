//! Keeps a stranger's text from acting in a chat.
//!
//! The first defence is where the text goes: Slack's `plain_text` and an Adaptive Card's `TextRun`
//! know no markup. But clients also turn bare addresses into links, and notifications are parsed
//! by other rules. So whatever could start a link or a mention is broken with a zero-width space,
//! which leaves the text looking as it was written.

use crate::layout::Line;

const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// The text, with no address, mention or template left in one piece.
pub(crate) fn inert(text: &str) -> String {
    break_between(text, |character, next| match character {
        // example.com
        '.' | '。' => next.is_alphabetic(),
        // https://example, mailto:sam
        ':' => next == '/' || next.is_alphabetic(),
        // @channel, #general, sam@example
        '@' | '#' => next.is_alphanumeric(),
        _ => starts_markup(character, next),
    })
}

/// Our own lines may hold a command to copy, which an invisible character would spoil.
pub(crate) fn inert_lines(lines: &[Line]) -> String {
    let inert_line = |line: &Line| match line {
        Line::Ours(text) => break_between(text, starts_markup),
        Line::Foreign(text) => inert(text),
    };
    lines.iter().map(inert_line).collect::<Vec<_>>().join("\n")
}

/// Slack's `<!channel>`, Teams's `<at>`, and an Adaptive Card's `{{DATE(…)}}`.
fn starts_markup(character: char, next: char) -> bool {
    (character == '<' && !next.is_whitespace()) || (character == '{' && next == '{')
}

fn break_between(text: &str, is_break: impl Fn(char, char) -> bool) -> String {
    let mut broken = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        broken.push(character);
        if characters
            .peek()
            .is_some_and(|next| is_break(character, *next))
        {
            broken.push(ZERO_WIDTH_SPACE);
        }
    }
    broken
}
