//! The vendor as a whole: its clock, its agenda and its controls.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Action, Call, CallCounts, Config, Fate, Faults, Key, Millis, Refused, Response, RestFault,
    TruthRecord, Webhook, WebhookTally,
    account::Account,
    activity,
    change::{Change, Event},
    outbox::Outbox,
    populate::populate,
    rest::Gateway,
    stats::{self, Period},
    time::{self, DAY, HOUR},
};

const SNAPSHOT_TIME: Millis = 2 * HOUR;

/// One step in the life of a record.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Revision {
    pub at: Millis,
    pub record: TruthRecord,
    /// A webhook about this very record was due, whether or not it came.
    pub webhook_owed: bool,
    /// Every event of the action behind this step, also those about other records.
    pub webhooks: Vec<(&'static str, Fate)>,
    /// The events about this very record, without the `account_id` and `timestamp` of their sending.
    pub payloads: Vec<Value>,
}

/// A simulated vendor with one account.
///
/// Every method that takes `now` first lets the account live until then. Time never goes back:
/// an earlier `now` is taken as the latest one seen.
#[derive(Debug)]
pub struct Simulator {
    pub(crate) config: Config,
    pub(crate) now: Millis,
    pub(crate) account: Account,
    pub(crate) gateway: Gateway,
    /// The `data` of each snapshot, and what became of it.
    pub(crate) snapshots: BTreeMap<Period, (Value, Fate)>,
    outbox: Outbox,
    /// Apart from those of the outbox and the gateway, so that reading never alters the story.
    rng: Rng,
    /// What follows from earlier actions, by due time and then by order of planning.
    agenda: BTreeMap<(Millis, u64), Action>,
    planned: u64,
    next_activity: Option<Millis>,
    next_snapshots: Millis,
    history: BTreeMap<Key, Vec<Revision>>,
}

impl Simulator {
    pub fn new(config: Config) -> Self {
        let mut rng = Rng::with_seed(config.seed);
        let mut simulator = Self {
            now: config.start,
            account: populate(&config, &mut rng),
            gateway: Gateway::new(rng.fork()),
            snapshots: BTreeMap::new(),
            outbox: Outbox::new(rng.fork()),
            rng,
            agenda: BTreeMap::new(),
            planned: 0,
            next_activity: None,
            next_snapshots: time::floor(config.start - SNAPSHOT_TIME, DAY) + DAY + SNAPSHOT_TIME,
            history: BTreeMap::new(),
            config,
        };
        simulator.plan_activity();
        if simulator.config.keep_history {
            simulator.publish(simulator.keys().collect(), Vec::new());
        }
        simulator
    }

    /// The configuration, with the faults, secret and key now in force.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The webhooks that have arrived by `now` and were not yet handed out, in order of arrival.
    pub fn advance_to(&mut self, now: Millis) -> Vec<Webhook> {
        self.live_until(now);
        self.outbox.take_arrived(self.now)
    }

    /// Every event that was owed, in true order, if the history is kept.
    pub fn events_made(&self) -> &[crate::Made] {
        &self.outbox.made
    }

    /// The next time at which the account changes or a webhook arrives.
    pub fn next_event_at(&self) -> Millis {
        self.next_change()
            .min(self.outbox.next_arrival().unwrap_or(Millis::MAX))
    }

    /// Answers a GET for a path that starts with `/api/v4`.
    pub fn get(
        &mut self,
        now: Millis,
        path_and_query: &str,
        authorization: Option<&str>,
    ) -> Response {
        self.live_until(now);
        self.gateway.get(
            &self.account,
            &self.config,
            self.now,
            path_and_query,
            authorization,
        )
    }

    /// Makes one change, and returns the id of what it created or changed.
    ///
    /// Nothing follows by itself, except that a scheduled archival takes effect when not quiet.
    pub fn perform(&mut self, now: Millis, action: Action) -> Result<String, Refused> {
        self.live_until(now);
        self.apply(action)
    }

    /// Like [`perform`](Self::perform), but every webhook of the action is lost.
    pub fn perform_unannounced(&mut self, now: Millis, action: Action) -> Result<String, Refused> {
        self.live_until(now);
        let to_drop = std::mem::replace(&mut self.outbox.drop_next, usize::MAX);
        let outcome = self.apply(action);
        self.outbox.drop_next = to_drop;
        outcome
    }

    pub fn drop_next_webhook(&mut self) {
        self.outbox.drop_next += 1;
    }

    /// Spoils one call whose path and query contain `containing`, after sparing `skip` of them.
    pub fn fail_call(&mut self, containing: &str, skip: usize, fault: RestFault) {
        self.gateway.script.fail_once(containing, skip, fault);
    }

    /// Spoils every call whose percent-decoded path and query contain `containing`, until
    /// [`heal`](Self::heal).
    pub fn fail_always(&mut self, containing: &str, fault: RestFault) {
        self.gateway.script.fail_always(containing, fault);
    }

    /// Ends every fault of [`fail_always`](Self::fail_always).
    pub fn heal(&mut self) {
        self.gateway.script.heal();
    }

    pub fn set_faults(&mut self, now: Millis, faults: Faults) {
        self.live_until(now);
        self.config.faults = faults;
    }

    /// While quiet the account stands still, posts in flight included. Snapshots are still sent.
    pub fn set_quiet(&mut self, now: Millis, quiet: bool) {
        self.live_until(now);
        self.config.quiet = quiet;
        self.plan_activity();
    }

    /// Revokes the API key in favour of another.
    pub fn set_api_key(&mut self, key: &str) {
        self.config.api_key = key.into();
    }

    /// Sets the account id that webhooks carry from now on.
    pub fn set_webhook_account_id(&mut self, now: Millis, id: u64) {
        self.live_until(now);
        self.config.webhook_account_id = Some(id);
    }

    /// Voids the secret. Events are lost until a [`challenge`](Self::challenge) is answered.
    pub fn rotate_secret(&mut self, now: Millis, secret: &str) {
        self.live_until(now);
        self.config.secret = secret.into();
        self.outbox.verified = false;
    }

    /// The request that pressing Verify sends.
    pub fn challenge(&mut self, now: Millis) -> Webhook {
        self.live_until(now);
        self.outbox.challenge(self.now, &self.config.secret)
    }

    /// Checks the body of the reply to the latest challenge. If it is right, webhooks flow.
    pub fn answer_challenge(&mut self, body: &[u8]) -> bool {
        self.outbox.check_answer(body, &self.config.secret)
    }

    pub fn calls(&self) -> &CallCounts {
        &self.gateway.counts
    }

    /// Empty unless [`Config::keep_history`] is set.
    pub fn call_log(&self) -> &[Call] {
        &self.gateway.log
    }

    pub fn webhooks(&self) -> &WebhookTally {
        &self.outbox.tally
    }

    /// Each record's revisions, oldest first; what existed at the start is dated then.
    /// Of review stats, only snapshots are here. Empty unless [`Config::keep_history`] is set.
    pub fn history(&self) -> &BTreeMap<Key, Vec<Revision>> {
        &self.history
    }

    pub(crate) fn live_until(&mut self, now: Millis) {
        while self.next_change() <= now {
            self.now = self.now.max(self.next_change());
            if self.next_snapshots <= self.now {
                self.send_snapshots();
            } else if self.next_activity.is_some_and(|due| due <= self.now) {
                self.act_at_random();
            } else if let Some((_, action)) = self.agenda.pop_first()
                && self.still_applies(&action)
            {
                self.act(action);
            }
        }
        self.now = self.now.max(now);
    }

    fn next_change(&self) -> Millis {
        let sequel = self.agenda.keys().next().filter(|_| !self.config.quiet);
        let others = [sequel.map(|(due, _)| *due), self.next_activity]
            .into_iter()
            .flatten();
        others.fold(self.next_snapshots, Millis::min).max(self.now)
    }

    fn plan_activity(&mut self) {
        let per_day = self.config.events_per_location_per_day * self.config.locations as f64;
        self.next_activity = (!self.config.quiet && per_day > 0.0).then(|| {
            let gap = 2.0 * self.rng.f64() * DAY as f64 / per_day;
            self.now.saturating_add((gap as Millis).max(1))
        });
    }

    fn act_at_random(&mut self) {
        // Many proposals do not fit the account, such as unlinking what is not linked.
        for _ in 0..10 {
            if activity::propose(&self.account, &mut self.rng).is_some_and(|it| self.act(it)) {
                break;
            }
        }
        self.plan_activity();
    }

    /// Applies an action and plans what follows from it. False if it was refused.
    fn act(&mut self, action: Action) -> bool {
        let Ok(id) = self.apply(action.clone()) else {
            return false;
        };
        for (delay, next) in activity::sequels(&self.account, &mut self.rng, self.now, &action, id)
        {
            self.plan(self.now + delay, next);
        }
        true
    }

    /// An archival that was cancelled and scheduled again must wait for its new date.
    fn still_applies(&self, action: &Action) -> bool {
        let Action::CompleteArchival { location } = action else {
            return true;
        };
        self.account.locations[location]
            .archival_scheduled_at
            .is_some_and(|due| due <= self.now)
    }

    fn plan(&mut self, due: Millis, action: Action) {
        self.planned += 1;
        self.agenda.insert((due, self.planned), action);
    }

    fn apply(&mut self, action: Action) -> Result<String, Refused> {
        let archiving = match action {
            Action::ArchiveLocation { location } => Some(location),
            _ => None,
        };
        let readings = &self.config.readings;
        let mut change = Change::new(&mut self.account, readings, &mut self.rng, self.now);
        let id = change.apply(action)?;
        let Change {
            touched, events, ..
        } = change;
        self.publish(touched, events);
        if let Some(location) = archiving
            && let Some(due) = self.account.locations[&location].archival_scheduled_at
        {
            self.plan(due, Action::CompleteArchival { location });
        }
        Ok(id)
    }

    fn send_snapshots(&mut self) {
        let midnight = self.next_snapshots - SNAPSHOT_TIME;
        self.next_snapshots += DAY;
        let periods: Vec<Period> = (self.account.locations.iter())
            .filter(|(_, location)| !location.is_archived())
            .flat_map(|(id, _)| Period::ending(*id, midnight))
            .collect();
        for period in periods {
            if let Some((event, data)) = stats::snapshot(&self.account, period, self.now) {
                let (name, payload) = (event.name, event.body.clone());
                let fate = self.outbox.send(self.now, event, &self.config);
                self.snapshots.insert(period, (data, fate));
                self.remember(period.key(), true, &[(name, fate)], vec![payload]);
            }
        }
    }

    fn publish(&mut self, touched: Vec<Key>, events: Vec<Event>) {
        let mut owed = BTreeSet::new();
        let mut webhooks = Vec::new();
        let mut payloads = BTreeMap::<Key, Vec<Value>>::new();
        for mut event in events {
            let (name, subject) = (event.name, event.subject.take());
            if let Some(key) = subject.clone()
                && self.config.keep_history
            {
                payloads.entry(key).or_default().push(event.body.clone());
            }
            let fate = self.outbox.send(self.now, event, &self.config);
            owed.extend(subject.filter(|_| fate != Fate::Suppressed));
            webhooks.push((name, fate));
        }
        for key in BTreeSet::from_iter(touched) {
            let webhook_owed = owed.contains(&key);
            let payloads = payloads.remove(&key).unwrap_or_default();
            self.remember(key, webhook_owed, &webhooks, payloads);
        }
    }

    fn remember(
        &mut self,
        key: Key,
        webhook_owed: bool,
        webhooks: &[(&'static str, Fate)],
        payloads: Vec<Value>,
    ) {
        if self.config.keep_history
            && let Some(record) = self.record(&key)
        {
            let revisions = self.history.entry(key).or_default();
            let unchanged = revisions.last().is_some_and(|last| {
                last.record.state == record.state && last.record.deleted == record.deleted
            });
            if webhook_owed || !unchanged {
                let webhooks = webhooks.to_vec();
                revisions.push(Revision {
                    at: self.now,
                    record,
                    webhook_owed,
                    webhooks,
                    payloads,
                });
            }
        }
    }
}
