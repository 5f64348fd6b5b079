//! `erase`: removes a reviewer's personal data.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use mirror_model::Kind;
use mirror_server::DataDir;
use serde_json::json;

use crate::args::KeyArgs;
use crate::output::{Format, count, json_line, note, say};
use crate::target::{Place, TargetArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    key: KeyArgs,

    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    target: TargetArgs,
}

/// The flags of a command that cannot be undone.
#[derive(clap::Args)]
pub(crate) struct Consent {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    /// How to print what was done
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub format: Format,
}

impl Consent {
    pub(crate) fn check_format(&self) -> Result<()> {
        ensure!(
            !self.format.is_spreadsheet(),
            "the result is not a table: use --format json"
        );
        Ok(())
    }

    /// Shows `what` is about to be `done`, and fails unless the person agrees.
    pub(crate) fn ask(&self, done: &str, what: &[String], question: &str) -> Result<()> {
        if self.yes {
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
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let key = args.key.parse()?;
    ensure!(
        key.kind == Kind::Review,
        "only a review can be erased, and its replies go with it: run `erase review ID`"
    );
    args.consent.check_format()?;
    let target = args.target.open().await?;
    let missing = || {
        format!(
            "the mirror has no {key}: find its id with `list review --include-deleted --where 'author_name~NAME'`"
        )
    };
    let review = target.mirror.record(&key).await?.with_context(missing)?;
    let field = |name| review.text(name).unwrap_or("(none)");
    let what = [
        format!("Author: {}", field("author_name")),
        format!("Text:   {:.200}", field("content")),
    ];
    args.consent.ask("erased", &what, "Erase these for good?")?;

    let erased = target.mirror.erase_review(&key).await?;
    let erased = erased.with_context(missing)?;
    let out_of_reach = out_of_reach(&target.place);
    if args.consent.format != Format::Table {
        say(json_line(
            &json!({ "kind": key.kind, "id": key.id, "erased": erased, "out_of_reach": out_of_reach }),
        ))?;
        return Ok(());
    }
    say(format!(
        "Erased the author and text from {key}, {}, {} and {}.\nWebhooks, sweeps and replays will not bring them back.\n\nOut of this command's reach:",
        count(erased.replies, "reply"),
        count(erased.deliveries, "delivery"),
        count(erased.changes, "change"),
    ))?;
    for place in out_of_reach {
        say(format!("- {place}"))?;
    }
    Ok(())
}

/// Lists the places where the erased text may remain.
fn out_of_reach(place: &Place) -> Vec<String> {
    let mut places = vec![
        "the review itself, at Listings API and on the site where it was written".to_owned(),
        "alerts already sent, exports, SQL tables until they next catch up, and whatever the bus's subscribers have kept".to_owned(),
        "deliveries still in the queue or among the dead letters, which are cleared as they are applied".to_owned(),
    ];
    match place {
        Place::Deployed(_) => places.extend([
            "the log table's stream, for 24 hours".to_owned(),
            "point-in-time recovery, for 35 days, and any backups of the tables".to_owned(),
        ]),
        Place::Local(dir) => places.extend(local_leftovers(dir)),
    }
    places
}

/// Compacts a local mirror's database files, so that removed text is not left in their free space.
/// Returns the places in its directory where such text may remain.
pub(crate) fn local_leftovers(dir: &DataDir) -> Vec<String> {
    let (bus, outbox) = (dir.bus_file(), dir.outbox());
    let (bus, outbox) = (bus.display(), outbox.display());
    let mut places = vec![
        format!("{bus} and its older part (.1), with any events that `serve` has yet to add"),
        format!("alerts in {outbox}, and any backups of the directory"),
    ];
    if let Err(error) = dir.compact() {
        places.push(format!(
            "unused space in the database files ({error}): run this again to clear it"
        ));
    }
    places
}
