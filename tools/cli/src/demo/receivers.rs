//! How an unchanged receiver ends straight behind the vendor, and how it ends behind the mirror.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;

use mirror_demo::Forwarding;
use mirror_model::{Record, Time};
use vendor_simulator::{Cause, Key, Mirrored, Simulator, Verdict};

use crate::output::say;

fn print_row(name: &str, [direct, mirrored]: [impl Display; 2]) -> io::Result<()> {
    say(format!("   {name:<50}{direct:>12}{mirrored:>12}"))
}

fn count_of(verdict: &Verdict, cause: Option<Cause>) -> usize {
    verdict
        .mismatches
        .iter()
        .filter(|it| it.cause == cause)
        .count()
}

/// Returns what is wrong behind the mirror, and could have been put right.
pub(super) fn print(
    vendor: &Simulator,
    receivers: &Forwarding,
    records: &[Record],
    imported_at: Time,
) -> io::Result<Vec<String>> {
    let both = [receivers.direct.strict(), receivers.behind_mirror.strict()];
    let mirrored = |(kind, id): &Key| {
        let is_it =
            |record: &&Record| record.key.kind.name() == kind.to_string() && record.key.id == *id;
        Mirrored {
            imported_at: Some(imported_at.millis() - 1),
            last_changed_at: records.iter().find(is_it).map(|it| it.updated_at.millis()),
            ..Mirrored::default()
        }
    };
    let verdicts = both.each_ref().map(|it| it.verdict(vendor, mirrored));
    let [direct, mirrored] = &verdicts;

    print_row("", ["without the", "with the"])?;
    print_row("the receiver's records", ["mirror", "mirror"])?;
    let [direct_wrong, wrong] = [direct, mirrored]
        .map(|verdict| verdict.mismatches.len() - count_of(verdict, Some(Cause::NotOwed)));
    print_row("in all", [direct.rows.len(), mirrored.rows.len()])?;
    print_row("wrong", [direct_wrong, wrong])?;
    print_row(
        "true, though the vendor owed no event",
        [direct, mirrored].map(|verdict| count_of(verdict, Some(Cause::NotOwed))),
    )?;
    say("\n   Why the wrong ones are wrong with the mirror:")?;
    let of_mirror = |name: &str, count: usize| print_row(name, [String::new(), count.to_string()]);
    of_mirror("  the mirror's fault", count_of(mirrored, None))?;
    let causes = mirrored.mismatches.iter().filter_map(|it| it.cause);
    for cause in BTreeSet::from_iter(causes.filter(|cause| *cause != Cause::NotOwed)) {
        of_mirror(
            &format!("  {}", cause.text()),
            count_of(mirrored, Some(cause)),
        )?;
    }
    say(
        "\n   The receiver checks each signature, validates each body against events/schemas,\n   \
         drops repeats, and keeps the last event about each record.\n   \
         docs/concepts.md#what-cannot-be-recovered says what REST cannot show.\n",
    )?;

    let mut wrong = Vec::new();
    for refusal in both.iter().flat_map(|it| &it.refusals) {
        if !refusal.names_missing_id {
            wrong.push(format!(
                "it refused {}: {}",
                refusal.body,
                refusal.faults.join("; ")
            ));
        }
    }
    let avoidable = mirrored.mismatches.iter().filter(|it| it.cause.is_none());
    wrong.extend(avoidable.map(|it| it.detail.clone()));
    Ok(wrong)
}
