//! The end of a run: the account stands still, the faults stop, and the mirror must come right.
//!
//! In some seeds one culprit stays on for a while, to show that the mirror works around it. An
//! operator does only what `status` would tell them to.

use std::sync::Arc;
use std::time::Duration;

use mirror_model::{DAY, Delivery, HOUR, Kind, MINUTE, Outcome, Time};
use mirror_pipeline::{Span, Store, SyncProgress, SyncScope};
use tokio::time::sleep;
use vendor_simulator::Faults;

use crate::checks::{self, Promise, Violation, liveness};
use crate::culprit::Culprit;
use crate::faults::Process;
use crate::plan::Odds;
use crate::world::FaultyWorld;

/// A day's interval, the six hours for which a failing call is set aside, and time for the pass.
const WHOLE_SCHEDULE: Duration = HOUR.saturating_mul(24 + 6 + 4);

pub(crate) async fn calm(world: &Arc<FaultyWorld>, mut culprit: Option<Culprit>) -> Vec<Violation> {
    if let Some(culprit) = culprit.take_if(|_| !world.plan.culprit_outlasts_storm) {
        culprit.heal(world);
    }
    stop_passing_faults(world).await;
    let mut violations = Vec::new();
    if let Some(culprit) = culprit {
        world.journal().totals.liveness_checks_under_fault += 1;
        violations = live_with(world, &culprit)
            .await
            .unwrap_or_else(|stuck| vec![stuck]);
        culprit.heal(world);
    }
    violations.extend(come_right(world).await.unwrap_or_else(|stuck| vec![stuck]));
    violations
}

async fn stop_passing_faults(world: &FaultyWorld) {
    world.trace(|| "the calm begins".into());
    let Faults {
        api_lag_ms,
        drop,
        max_delay_ms,
        ..
    } = world.plan.vendor.faults;
    {
        let (mut vendor, now) = (world.vendor.simulator(), world.now().millis());
        vendor.set_quiet(now, true);
        vendor.set_faults(
            now,
            Faults {
                api_lag_ms,
                drop,
                ..Faults::default()
            },
        );
    }
    world.state().odds = Odds::default();
    world.state().down_until = [Time::MIN; 4];
    // Long enough for the latest webhook to arrive, and for any message to come round again.
    for _ in 0..2 {
        sleep(Duration::from_millis(max_delay_ms as u64) + MINUTE * 4).await;
        world.redrive_dead_letters();
    }
    // A pause or a window that a header has taught can last a day.
    if world.vendor.simulator().calls().odd_rate_headers > 0 {
        sleep(DAY).await;
    }
}

/// Gives each sweep a pass while the culprit is still on, and then watches what the culprit costs.
async fn live_with(
    world: &Arc<FaultyWorld>,
    culprit: &Culprit,
) -> Result<Vec<Violation>, Violation> {
    let began_at = world.now();
    let mut said = Vec::new();
    let watch_status = async {
        loop {
            sleep(DAY / 2).await;
            said.extend(liveness::complaints(world).await);
        }
    };
    tokio::select! {
        biased;
        swept = sweep_everything(world, false) => swept?,
        never = watch_status => never,
    };
    let mut violations = liveness::despite(world, culprit, began_at, said).await;
    let watched_from = world.now();
    sleep(liveness::WATCH).await;
    violations.extend(liveness::spends_little_on(world, culprit, watched_from));
    if let Culprit::Calls(_) = culprit {
        violations.extend(liveness::every_sweep_ends_a_pass(world, began_at).await);
    }
    Ok(violations)
}

async fn come_right(world: &Arc<FaultyWorld>) -> Result<Vec<Violation>, Violation> {
    let began_at = world.now();
    if let Some(progress) = sweep_everything(world, true).await?
        && !progress.failures.is_empty()
    {
        return Err(Promise::Converges.broken("GET", format!("sync: {progress:?}")));
    }
    if replay_quarantined(world).await? {
        // A replayed webhook may announce a record that has since gone, which only a list confirms.
        sleep(MINUTE * 10).await;
        sync(world, SyncScope::Everything, false).await?;
    }
    sleep(MINUTE * 10).await;
    let mut violations = checks::convergence(world, None);
    // `sync` leaves the hourly sweeps to their next turn.
    sleep(HOUR).await;
    violations.extend(liveness::of_a_healthy_mirror(world, began_at).await);
    Ok(violations)
}

/// One pass of each sweep, by the schedule or by `sync`. Returns how the last `sync` ended.
async fn sweep_everything(
    world: &FaultyWorld,
    is_healthy: bool,
) -> Result<Option<SyncProgress>, Violation> {
    let mut progress = None;
    if world.plan.waits_for_schedule {
        let began_at = world.now();
        sleep(WHOLE_SCHEDULE).await;
        if !has_listed_every_review_since(world, began_at).await {
            // Shortcuts have stood in for the full sweep. A `sync` spares the wait of a week.
            if is_healthy && let Some(missed) = checks::missed_by_shortcuts(world) {
                return Err(missed);
            }
            sync(world, SyncScope::Kind(Kind::Review), false).await?;
        }
    } else {
        progress = Some(sync(world, SyncScope::Everything, false).await?);
    }
    let problems = liveness::status(world).await.problems;
    if problems
        .iter()
        .any(|problem| problem.contains("--accept-deletions"))
    {
        world.trace(|| format!("an operator accepts deletions: {problems:?}"));
        progress = Some(sync(world, SyncScope::Everything, true).await?);
    }
    Ok(progress)
}

async fn has_listed_every_review_since(world: &FaultyWorld, time: Time) -> bool {
    let (status, name) = (
        liveness::status(world).await,
        Kind::Review.full_sweep().name,
    );
    let mut sweeps = status.families.iter().flat_map(|family| &family.sweeps);
    sweeps.any(|it| {
        it.name == name && (it.every_seconds <= DAY.as_secs() || it.last_complete_at > Some(time))
    })
}

async fn sync(
    world: &FaultyWorld,
    scope: SyncScope,
    accept_deletions: bool,
) -> Result<SyncProgress, Violation> {
    let stuck = |detail: &dyn std::fmt::Debug| {
        Promise::NeverStuck.broken("GET", format!("sync: {detail:?}"))
    };
    let (mirror, give_up_at) = (&world.mirror, world.now() + DAY);
    world.trace(|| format!("an operator syncs {scope:?}"));
    let ticket = mirror
        .request_sync(scope, accept_deletions)
        .await
        .map_err(|error| stuck(&error))?;
    world.ask();
    loop {
        sleep(MINUTE * 3).await;
        let progress = mirror
            .sync_progress(&ticket)
            .await
            .map_err(|error| stuck(&error))?;
        if progress.finished {
            return Ok(progress);
        } else if world.now() >= give_up_at {
            return Err(stuck(&progress));
        }
    }
}

/// Where webhooks carry another account id than REST, the first ones can pass for a stranger's.
/// Returns whether there were any.
async fn replay_quarantined(world: &Arc<FaultyWorld>) -> Result<bool, Violation> {
    if world.plan.vendor.webhook_account_id.is_none() {
        return Ok(false);
    }
    let failed = |error| Promise::NotesSurvive.broken("operator", format!("replay: {error}"));
    let mirror = Process::new(world, "operator").mirror();
    let feed = world.feed();
    let mut log = world
        .store
        .deliveries(Span::ALL, None, usize::MAX)
        .await
        .map_err(failed)?;
    log.items.retain(|it| it.outcome == Outcome::Quarantined);
    let replay = async |delivery: &Delivery| {
        let replayed = mirror.replay(delivery).await.map_err(failed)?;
        feed.append_replayed(&replayed).await.map_err(failed)?;
        Ok(replayed)
    };
    // As the `replay` command does, it tries another account's again at the end.
    let mut strangers = Vec::new();
    for delivery in &log.items {
        world.journal().totals.replayed_deliveries += 1;
        strangers.extend(Some(replay(delivery).await?).filter(Delivery::is_from_stranger));
    }
    for delivery in &strangers {
        replay(delivery).await?;
    }
    Ok(!log.items.is_empty())
}
