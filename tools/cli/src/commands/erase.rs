//! `erase`: removes a reviewer's personal data.

use anyhow::{Context, Result, ensure};
use mirror_deployment::Host;
use mirror_model::{Kind, Record, RecordKey};
use mirror_query::reviews_under_same_name;
use mirror_query::text::one_line;
use serde_json::json;

use crate::args::KeyArgs;
use crate::consent;
use crate::output::{Format, count, json_line, note, say};
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    key: KeyArgs,
    /// Also erase the other reviews under that name, deleted ones included
    #[arg(long)]
    same_name: bool,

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
        consent::ask(self.yes, done, what, question)
    }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let key = args.key.parse()?;
    ensure!(
        key.kind == Kind::Review,
        "only a review can be erased, and its replies go with it: run `erase review ID`"
    );
    args.consent.check_format()?;
    let account = args.target.open().await?;
    let missing = || {
        format!(
            "the mirror has no {key}: find its id with `list review --include-deleted --where 'author_name~NAME'`"
        )
    };
    let review = account.mirror().record(&key).await?.with_context(missing)?;
    let mut others = reviews_under_same_name(account.mirror().store(), &review).await?;

    let mut chosen = vec![review];
    if args.same_name {
        chosen.append(&mut others);
    }
    let what = Vec::from_iter(chosen.iter().map(describe));
    args.consent.ask("erased", &what, "Erase these for good?")?;
    if !others.is_empty() && !args.consent.yes {
        note("Under the same name, which may be another person's too:");
        for other in std::mem::take(&mut others) {
            let question = dialoguer::Confirm::new()
                .with_prompt(format!("{}\nErase it too?", describe(&other)));
            match question.default(false).interact()? {
                true => chosen.push(other),
                false => others.push(other),
            }
        }
    }

    let keys = Vec::from_iter(chosen.into_iter().map(|review| review.key));
    let erased = account.mirror().erase_reviews(keys.clone()).await?;
    let mut out_of_reach = out_of_reach(account.deployment.host());
    out_of_reach.extend(erased.left.iter().map(|left| format!("for now, {left}")));
    if args.consent.format != Format::Table {
        let ids = |keys: &mut dyn Iterator<Item = &RecordKey>| {
            Vec::from_iter(keys.map(|key| key.id.clone()))
        };
        let result = json!({
            "kind": key.kind,
            "id": key.id,
            "erased": { "replies": erased.records, "deliveries": erased.deliveries, "changes": erased.changes },
            "also_erased": ids(&mut keys[1..].iter()),
            "same_name": ids(&mut others.iter().map(|other| &other.key)),
            "out_of_reach": out_of_reach,
        });
        return Ok(say(json_line(&result))?);
    }

    let reviews = Vec::from_iter(keys.iter().map(ToString::to_string)).join(", ");
    say(format!(
        "Erased the author and text from {reviews}, {}, {} and {}.\nNo webhook, sweep, replay or restore here will bring them back.\n\nOut of this command's reach:",
        count(erased.records, "reply"),
        count(erased.deliveries, "delivery"),
        count(erased.changes, "change"),
    ))?;
    for place in out_of_reach {
        say(format!("- {place}"))?;
    }
    if let Some(next) = others.first() {
        say("\nThe name is still on these, which may be another person's:")?;
        others
            .iter()
            .try_for_each(|other| say(format!("- {}", describe(other))))?;
        let command = account.command(&format!("erase review {} --same-name", next.key.id));
        say(format!("To erase them all, run {command}."))?;
    }
    Ok(())
}

/// A line that lets a person recognise the review.
fn describe(review: &Record) -> String {
    let field = |name| review.text(name).unwrap_or("(none)");
    let location = review
        .location_id
        .map(|id| format!(" at {id}"))
        .unwrap_or_default();
    let deleted = if review.deleted { ", deleted" } else { "" };
    let (id, author) = (&review.key.id, field("author_name"));
    one_line(&format!(
        "{id}{location}{deleted}, by {author}: {:.200}",
        field("content")
    ))
}

/// Lists the places where the erased text may remain.
fn out_of_reach(host: &dyn Host) -> Vec<String> {
    let mut places = vec![
        "the review itself, at Listings API and on the site where it was written",
        "alerts already sent, exported files, and the copies of subscribers that do not act on the erasure",
    ];
    places.extend(host.out_of_reach());
    places.into_iter().map(String::from).collect()
}
