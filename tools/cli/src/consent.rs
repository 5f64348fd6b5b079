use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use crate::output::note;

/// Shows `what` is about to be `done`, and fails unless the person agrees or has given `--yes`.
pub(crate) fn ask(yes: bool, done: &str, what: &[String], question: &str) -> Result<()> {
    if yes {
        return Ok(());
    }
    ensure!(
        io::stdin().is_terminal(),
        "nothing was {done}, because there is no terminal to confirm it on: add --yes"
    );
    what.iter().for_each(note);
    let question = dialoguer::Confirm::new().with_prompt(question);
    ensure!(question.default(false).interact()?, "nothing was {done}");
    Ok(())
}
