//! Email addresses as people type and paste them.

use lettre::message::Mailbox;
use mirror_model::InvalidInput;

/// Reads a list with commas, semicolons or spaces between. A name may come before `<an@address>`.
pub fn parse_mailboxes(text: &str) -> Result<Vec<Mailbox>, InvalidInput> {
    let (mut mailboxes, mut name) = (Vec::<Mailbox>::new(), String::new());
    let spaced = text.replace('<', " <").replace('>', "> ");
    for word in spaced.split_inclusive(is_separator) {
        if !word.contains('@') {
            name += word;
            continue;
        }
        let before = std::mem::take(&mut name);
        let before = bare(&before);
        if !before.is_empty() && !word.starts_with('<') {
            return Err(not_an_address(before));
        }
        let address = bare(word).trim_matches(['<', '>']);
        let address = address.strip_prefix("mailto:").unwrap_or(address);
        let address = address.trim_end_matches('.');
        let email = address.parse().map_err(|_| not_an_address(address))?;
        let is_known = |known: &Mailbox| known.email.to_string().eq_ignore_ascii_case(address);
        if !mailboxes.iter().any(is_known) {
            let name = (!before.is_empty()).then(|| before.replace(char::is_control, " "));
            mailboxes.push(Mailbox::new(name, email));
        }
    }
    match bare(&name) {
        "" if mailboxes.is_empty() => Err(not_an_address(text)),
        "" => Ok(mailboxes),
        rest => Err(not_an_address(rest)),
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || ",;，；、".contains(character)
}

fn bare(text: &str) -> &str {
    text.trim_matches(|character| is_separator(character) || "\"'“”".contains(character))
}

fn not_an_address(text: &str) -> InvalidInput {
    InvalidInput(format!(
        "{text:?} is not an email address: give one, as in owner@example.com"
    ))
}
