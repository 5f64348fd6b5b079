//! The folder of `.eml` files that stands in for a mail server.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use mirror_alerts::mail::records_in_header;
use mirror_model::RecordKey;

/// An alert quotes a long text only in part.
const CHARACTERS_COMPARED: usize = 200;

pub struct Mail {
    text: String,
    /// The records that it tells of. An earlier release did not write them down.
    pub about: Option<Vec<RecordKey>>,
}

impl Mail {
    pub fn quotes(&self, text: &str) -> bool {
        let first_line = text.trim_start().lines().next().unwrap_or_default();
        let start = String::from_iter(first_line.chars().take(CHARACTERS_COMPARED));
        let is_whole_words = |(at, _): (usize, &str)| {
            let before = self.text[..at].chars().next_back();
            let after = self.text[at + start.len()..].chars().next();
            let goes_on = start.len() < first_line.len() || start.ends_with(' ');
            !before.is_some_and(char::is_alphanumeric)
                && (goes_on || !after.is_some_and(char::is_alphanumeric))
        };
        !start.is_empty() && self.text.match_indices(&start).any(is_whole_words)
    }
}

pub fn delete_where(folder: &Path, is_unwanted: impl Fn(&Mail) -> bool) -> io::Result<()> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        files => files?,
    };
    for file in files {
        let path = file?.path();
        // A crash can leave a draft.
        if path.extension().is_none_or(|it| it != "eml" && it != "tmp") {
            continue;
        }
        // Whoever watches the folder may have taken it.
        let Ok(bytes) = fs::read(&path) else { continue };
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let about = records_in_header(&text);
        if is_unwanted(&Mail { text, about }) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
