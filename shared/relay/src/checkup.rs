//! The mirror's whole health, as `status`, `doctor`, the API, the console and the metrics show it.
//!
//! It is put together here because this is the lowest crate that sees the destinations too.

use mirror_model::Account;
use mirror_pipeline::{Intake, IntakeReport, Problem, Status, StoreResult};
use mirror_query::Queries;
use serde_json::{Value, json};

use crate::relay::Relay;

#[derive(Debug, Clone)]
pub struct Checkup {
    /// Its `problems` are the texts of those below.
    pub status: Status,
    pub intake: IntakeReport,
    /// In the order in which a webhook would meet them, so that a cause comes before its effects.
    pub problems: Vec<Problem>,
}

impl Checkup {
    /// `further` is the account's label, unless it is the first. Without a relay, the destinations
    /// are left out.
    pub async fn take(
        queries: &Queries,
        intake: &dyn Intake,
        further: Option<&Account>,
        relay: Option<&Relay>,
    ) -> StoreResult<Self> {
        let of_mirror = async {
            let intake = intake.report().await?;
            Ok((queries.examine(&intake).await?, intake))
        };
        let of_destinations = async {
            match relay {
                Some(relay) => relay.problems().await,
                None => Ok(Vec::new()),
            }
        };
        let (((mut status, mut problems), intake), of_destinations) =
            futures::try_join!(of_mirror, of_destinations)?;
        problems.extend(of_destinations);
        status.problems.clear();
        status.add_problems(problems.iter().map(|problem| problem.text(further)));
        Ok(Self {
            status,
            intake,
            problems,
        })
    }

    /// As `status --format json` prints it.
    pub fn to_json(&self) -> Value {
        let mut whole = json!(self.status);
        whole["dead_letters"] = self.intake.dead_letters.into();
        whole["intake"] = json!(self.intake);
        whole
    }
}
