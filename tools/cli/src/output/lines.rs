//! Single lines on standard output and standard error.

use std::io::{self, Write};

use mirror_query::text::one_line;

/// A line on standard output. A reader that has gone is no error, so the command runs to its end.
pub(crate) fn say(line: impl AsRef<str>) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", line.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// A remark on standard error, apart from the data. Control characters are replaced, so it may
/// quote text that others wrote.
pub(crate) fn note(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", one_line(line.as_ref()));
}

/// Whether the error only means that our reader has gone, as `head` does once it has enough.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io = match error.downcast_ref().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(io)) => Some(io),
        _ => error.downcast_ref::<io::Error>(),
    };
    io.is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe)
}
