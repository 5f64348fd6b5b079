//! `erase`: removes a reviewer's personal data.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use mirror_model::{Kind, Record};
use mirror_query::text::one_line;
use serde_json::json;

use crate::args::KeyArgs;
use crate::output::{Format, count, json_line, note, say};
use crate::target::{Place, TargetArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    key: KeyArgs,

    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    /// How to print what was done
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let key = args.key.parse()?;
    ensure!(
        key.kind == Kind::Review,
        "only a review can be erased, and its replies go with it: run `erase review ID`"
    );
    ensure!(
        args.format != Format::Csv,
        "the result is not a table: use --format json"
    );
    let target = args.target.open().await?;
    let missing = || {
        format!(
            "the mirror has no {key}: find its id with `list review --include-deleted --where 'author_name~NAME'`"
        )
    };
    let review = target.mirror.record(&key).await?.with_context(missing)?;
    ensure!(args.yes || confirm(&review)?, "nothing was erased");

    let erased = target.mirror.erase_review(&key).await?;
    let erased = erased.with_context(missing)?;
    let out_of_reach = out_of_reach(&target.place);
    if args.format != Format::Table {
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

fn confirm(review: &Record) -> Result<bool> {
    ensure!(
        io::stdin().is_terminal(),
        "erasing cannot be undone, and there is no terminal to ask on: add --yes"
    );
    let field = |name| one_line(review.text(name).unwrap_or("(none)"));
    note(format!("Author: {}", field("author_name")));
    note(format!("Text:   {:.200}", field("content")));
    let question = dialoguer::Confirm::new().with_prompt("Erase these for good?");
    Ok(question.default(false).interact()?)
}

/// Lists the places where the erased text may remain. For a local mirror it first compacts the
/// database files, so that their free space is not one of those places.
fn out_of_reach(place: &Place) -> Vec<String> {
    let mut places = vec![
        "the review itself, at Listings API and on the site where it was written".to_owned(),
        "alerts already sent, exports, and whatever the bus's subscribers have kept".to_owned(),
        "deliveries still in the queue or among the dead letters, which are cleared as they are applied".to_owned(),
    ];
    match place {
        Place::Deployed(_) => places.extend([
            "the log table's stream, for 24 hours".to_owned(),
            "point-in-time recovery, for 35 days, and any backups of the tables".to_owned(),
        ]),
        Place::Local(dir) => {
            let (bus, outbox) = (dir.bus_file(), dir.outbox());
            let (bus, outbox) = (bus.display(), outbox.display());
            places.extend([
                format!(
                    "{bus} and its older part (.1), with any events that `serve` has yet to add"
                ),
                format!("alerts in {outbox}, and any backups of the directory"),
            ]);
            if let Err(error) = dir.dynamodb.compact().and_then(|()| dir.queue()?.compact()) {
                places.push(format!(
                    "unused space in the database files ({error}): run this again to clear it"
                ));
            }
        }
    }
    places
}
