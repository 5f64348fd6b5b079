//! `purge location`: removes locations that do not belong in the mirror.

use anyhow::{Result, ensure};
use mirror_model::{Kind, LocationId};
use mirror_pipeline::Mirror;
use mirror_query::{Period, RecordQuery};
use serde_json::json;

use super::erase::Consent;
use crate::output::{Format, count, json_line, note, say};
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only `location` can be purged
    kind: Kind,

    /// The locations' ids, as `list location` shows them
    #[arg(value_name = "ID", required = true, value_delimiter = ',')]
    locations: Vec<LocationId>,

    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    ensure!(
        args.kind == Kind::Location,
        "only a location can be purged, and all that is under it goes too: run `purge location ID`"
    );
    args.consent.check_format()?;
    let account = args.target.open().await?;
    let mut named = Vec::new();
    for location in &args.locations {
        named.push(describe(account.mirror(), *location).await?);
    }
    (args.consent).ask(
        "purged",
        &named,
        "Remove these, with all their listings, reviews and posts?",
    )?;

    let purged = account.mirror().purge_locations(&args.locations).await?;
    for left in &purged.left {
        note(format!("Not cleared yet: {left}"));
    }
    if args.consent.format != Format::Table {
        let counts = json!({ "records": purged.records, "deliveries": purged.deliveries, "changes": purged.changes });
        return Ok(say(json_line(
            &json!({ "locations": args.locations, "purged": counts }),
        ))?);
    }
    Ok(say(format!(
        "Removed {}, and emptied {} and {} in the log. Each record's deletion is published.\n\
         A location that the API key's account still has comes back with the next sweep.",
        count(purged.records, "record"),
        count(purged.deliveries, "delivery"),
        count(purged.changes, "change"),
    ))?)
}

/// A line that lets a person recognise the location. Fails if the mirror has never heard of it.
async fn describe(mirror: &Mirror, id: LocationId) -> Result<String> {
    if let Some(location) = mirror.record(&id.key()).await? {
        return Ok(format!(
            "{id}  {}",
            location.text("name").unwrap_or("(no name)")
        ));
    }
    // Without an API key a location may be known only through what is under it.
    let mut has_records = false;
    for &kind in Kind::ALL {
        let query = RecordQuery {
            kind,
            include_deleted: true,
            conditions: Vec::new(),
            period: Period::default(),
        };
        has_records = has_records
            || query
                .list(mirror.store(), &[id])
                .try_next()
                .await?
                .is_some();
    }
    ensure!(
        has_records,
        "the mirror has nothing at location {id}, so nothing was purged: `list location --include-deleted` shows the ids"
    );
    Ok(format!("{id}  (no name)"))
}
