//! Secrets that are handed over in files, as systemd, Docker and Kubernetes do it.

use std::io;
use std::path::Path;

use crate::variable;

/// The variable `name`, else what is in the file that `<name>_FILE` names. A blank counts as unset.
pub fn secret_variable(name: &str) -> io::Result<Option<String>> {
    let (value, of_file) = (variable(name), format!("{name}_FILE"));
    let Some(path) = variable(&of_file) else {
        return Ok(value);
    };
    if value.is_some() {
        return Err(io::Error::other(format!(
            "both {name} and {of_file} are set: unset one"
        )));
    }
    // The path is not quoted, since it may be the secret itself, given in the wrong variable.
    secret_in_file(Path::new(&path)).map_err(|error| {
        io::Error::other(format!(
            "could not read the file that {of_file} names: {error}"
        ))
    })
}

/// A file's text, without the white space or the byte order mark that an editor may have added.
pub fn secret_in_file(path: &Path) -> io::Result<Option<String>> {
    let text = std::fs::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}').trim();
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

/// Whether a value still has the quotes that a shell would have taken off.
pub fn is_quoted(text: &str) -> bool {
    let is_quote = |letter: char| "\"'“”‘’".contains(letter);
    text.starts_with(is_quote) && text.ends_with(is_quote)
}
