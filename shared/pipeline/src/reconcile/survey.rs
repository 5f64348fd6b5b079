//! Runs the model's survey of the API within the budget, and times its calls.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::survey::{self, Findings};
use mirror_model::{Api, ApiError, MINUTE, Quirks, Request, Timer};
use serde::Serialize;
use serde_json::Value;

use super::api::MeteredApi;
use crate::ledger::Ledger;
use crate::state::budget::Priority;
use crate::state::learned::Learned;
use crate::{Reply, StoreResult, Vendor};

const MOST_CALLS: u32 = 60;

/// It waits for the next minute's share, and not for the next hour's.
const LONGEST_WAIT: Duration = MINUTE.saturating_mul(2);

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    pub calls: u32,
    /// The budget, or the limit on its own calls, ended it early.
    pub is_cut_short: bool,
    /// The vendor's limits for a minute, an hour and a day, as far as they are given.
    pub rate_limits: [Option<u32>; 3],
    /// By path, with `ID` where one goes.
    pub routes: BTreeMap<String, RouteUse>,
    #[serde(flatten)]
    pub findings: Findings,
}

#[derive(Debug, Default, Serialize)]
pub struct RouteUse {
    pub calls: u32,
    pub answered: u32,
    pub slowest_ms: u64,
    /// The sort of the last error. A survey asks some things that may well be refused.
    pub last_error: Option<&'static str>,
}

pub(crate) async fn take(ledger: &Ledger, vendor: &dyn Vendor) -> StoreResult<Survey> {
    let timed = TimedVendor {
        ledger,
        vendor,
        so_far: Mutex::default(),
    };
    let metered = MeteredApi::new(ledger, Some(&timed), Learned::default(), Timer::default());
    let mut api = PatientApi {
        ledger,
        metered: metered.await?,
        is_cut_short: false,
    };
    let step = api.metered.begin_step(Priority::Urgent);
    let findings = step.run(survey::take(
        &mut api,
        &ledger.settings.families,
        ledger.now(),
    ));
    Ok(Survey {
        findings: findings.await?,
        calls: api.metered.calls,
        is_cut_short: api.is_cut_short,
        ..std::mem::take(&mut timed.so_far.lock().expect("no call panics"))
    })
}

struct PatientApi<'a> {
    ledger: &'a Ledger,
    metered: MeteredApi<'a>,
    is_cut_short: bool,
}

#[async_trait]
impl Api for PatientApi<'_> {
    async fn get(&mut self, request: Request) -> Result<Value, ApiError> {
        while self.metered.calls < MOST_CALLS {
            match self.metered.get(request.clone()).await {
                Err(ApiError::OutOfBudget) => {}
                other => return other,
            }
            if self.metered.retry_at > self.ledger.now() + LONGEST_WAIT {
                break;
            }
            self.ledger.clock.sleep_until(self.metered.retry_at).await;
        }
        self.is_cut_short = true;
        Err(ApiError::OutOfBudget)
    }

    async fn afford(&mut self, _calls: u32) -> Result<(), ApiError> {
        Ok(())
    }

    fn quirks(&mut self) -> &mut Quirks {
        self.metered.quirks()
    }
}

struct TimedVendor<'a> {
    ledger: &'a Ledger,
    vendor: &'a dyn Vendor,
    so_far: Mutex<Survey>,
}

#[async_trait]
impl Vendor for TimedVendor<'_> {
    async fn get(&self, request: &Request) -> Reply {
        let started_at = self.ledger.now();
        let reply = self.vendor.get(request).await;
        let took_ms = self.ledger.now().since(started_at).as_millis() as u64;

        let mut survey = self.so_far.lock().expect("no call panics");
        for (known, reported) in survey.rate_limits.iter_mut().zip(reply.limits) {
            *known = reported.map(|window| window.limit).or(*known);
        }
        let route = survey.routes.entry(route_of(&request.path)).or_default();
        route.calls += 1;
        route.slowest_ms = route.slowest_ms.max(took_ms);
        match &reply.result {
            Ok(_) => route.answered += 1,
            Err(error) => route.last_error = Some(error.into()),
        }
        reply
    }

    fn key_fingerprint(&self) -> String {
        self.vendor.key_fingerprint()
    }
}

/// An id has a digit or starts with a capital, and no word of a path does.
fn route_of(path: &str) -> String {
    let is_id =
        |part: &str| part.starts_with(char::is_uppercase) || part.contains(char::is_numeric);
    let parts = path
        .split('/')
        .map(|part| if is_id(part) { "ID" } else { part });
    Vec::from_iter(parts).join("/")
}
