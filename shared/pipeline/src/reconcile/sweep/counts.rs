//! Finds the days on which the vendor's records differ from the mirror's, by asking for counts.
//!
//! For each class in turn, the vendor's count is compared with [`Tallies`]. A span of days that
//! differs is halved until it fits on a page. That page is read like any other, and a stored record
//! that it lacks is read by id. Records that another shortcut has not found are tried first.
//!
//! This only saves calls. Whenever the answers make no sense, or too much differs, the pass falls
//! back, and the full sweep does the work with its guard against mass disappearance.
//!
//! That happens if the vendor refuses or ignores its question, if a list by date does not match
//! UTC's days, if narrowing would cost over half a full pass, or if over 1% of the reviews are
//! unlisted. The full sweep is then daily instead of weekly, until the shortcut next works. That is
//! no problem in `status`, whose JSON has the reason in `fell_back`.

use futures::TryStreamExt;
use mirror_model::{Kind, Position, Record, RecordKey, Selection, Sweep, Target, Time};

use super::page::Onward;
use super::runner::PassRunner;
use super::seen::Seen;
use crate::ledger::Ledger;
use crate::pages;
use crate::reconcile::caller::{Attempt, Halt};
use crate::state::narrowing::{Narrowing, Question, Suspect};
use crate::state::pass::{Pass, Stage};
use crate::state::tallies::{EVERY_DATE, Tallies, start_of};
use crate::store::StoreResult;
use crate::store::doc::Doc;

/// About what it takes to find one record that differs.
const CALLS_FOR_EACH_DIFFERENCE: f64 = 10.0;

/// A pass may cost half as much as a full one, or this many calls.
const LEAST_ALLOWANCE: f64 = 40.0;

/// A pass flags at most one record in this many.
const MOST_UNLISTED: i64 = 100;

pub(super) const NOT_BY_UTC_DAY: &str =
    "the vendor's lists by date do not match the records' dates";

impl PassRunner<'_, '_, '_> {
    pub(super) async fn narrow(&mut self, mut narrowing: Narrowing) -> Result<Stage, Halt> {
        let onward = match narrowing.position.take() {
            Some(position) => self.read_answer(&mut narrowing, position).await?,
            None => self.choose_question(&mut narrowing).await?,
        };
        match onward {
            Onward::Page(position) => narrowing.position = Some(position),
            Onward::NextList => {}
            Onward::Detour | Onward::Finish => return Ok(Stage::Finishing),
            Onward::FallBack(reason) => {
                return Ok(self.stop_narrowing(narrowing.has_lead(), reason).await?);
            }
        }
        Ok(Stage::Narrowing(narrowing))
    }

    /// Falls back. If something has changed and it costs little to look at everything, the full
    /// sweep does so at once.
    pub(super) async fn stop_narrowing(
        &mut self,
        has_lead: bool,
        reason: String,
    ) -> StoreResult<Stage> {
        let full_sweep = self.sweep.kinds[0].full_sweep();
        if has_lead && self.schedule.is_cheap(full_sweep) {
            self.recorder.wake(Some(full_sweep.id)).await?;
        }
        Ok(self.fall_back(reason))
    }

    async fn read_answer(
        &mut self,
        narrowing: &mut Narrowing,
        position: Position,
    ) -> Result<Onward, Halt> {
        let request = self.page_request(position);
        Ok(match self.fetch(&request).await? {
            Attempt::Answered(page, read) => {
                let (next, _) = self.apply_page(&page, read).await?;
                narrowing.answer = page.total;
                if narrowing.is_contradicted_by_page(&page) {
                    return Ok(Onward::FallBack(NOT_BY_UTC_DAY.into()));
                }
                self.after_page(next, &request)
            }
            Attempt::AskAgain => Onward::Page(request.position),
            Attempt::Failed(setback) => self.after_failure(setback, &request),
        })
    }

    async fn choose_question(&mut self, narrowing: &mut Narrowing) -> StoreResult<Onward> {
        self.note_advance();
        let kind = self.sweep.kinds[0];
        let full = self.schedule.full_sweep_of(kind);
        let counter = Counter {
            ledger: self.recorder.ledger,
            sweep: self.sweep,
            calls_of_full_pass: full.calls_a_pass,
            has_alarm: full.disappearance.is_some(),
            not_found: self.schedule.not_found_by_shortcuts(kind),
        };
        counter.go_on(narrowing, &mut self.pass).await
    }
}

struct Counter<'a> {
    ledger: &'a Ledger,
    sweep: &'a Sweep,
    calls_of_full_pass: f64,
    /// The full sweep has raised the mass-disappearance alarm.
    has_alarm: bool,
    /// The ids of the records that another shortcut has asked for in vain.
    not_found: Vec<String>,
}

impl Counter<'_> {
    /// Takes in the last answer, and says what to ask next.
    async fn go_on(&self, narrowing: &mut Narrowing, pass: &mut Pass) -> StoreResult<Onward> {
        let (store, now) = (self.ledger.store(), self.ledger.now());
        let mut tallies = Tallies::load(store, self.kind()).await?;
        if tallies.value.counted_at.is_none() {
            return Ok(Onward::FallBack(
                "no full sweep has counted the records yet".into(),
            ));
        } else if !Tallies::catch_up(&mut tallies, store, self.kind(), now).await? {
            return Ok(Onward::NextList);
        }
        let asked = narrowing.asked.take();
        let mut onward = match asked {
            Some(Question::Records) => self.check(narrowing, &mut tallies, pass).await?,
            Some(question) => take_count(question, narrowing, &tallies.value),
            None => None,
        };
        let has_asked_for_total = asked == Some(Question::Everything) && narrowing.class() == 0;
        if has_asked_for_total && onward.is_none() {
            onward = self
                .check_not_found(narrowing, &tallies.value, pass)
                .await?;
        }
        Ok(onward.unwrap_or_else(|| self.next_question(narrowing, &tallies.value, pass)))
    }

    fn kind(&self) -> Kind {
        self.sweep.kinds[0]
    }

    fn next_question(&self, narrowing: &mut Narrowing, tallies: &Tallies, pass: &Pass) -> Onward {
        let Some(Suspect { days, .. }) = narrowing.suspects.last().cloned() else {
            if narrowing.classes_asked >= self.sweep.classes().unwrap_or_default().len() {
                return Onward::Finish;
            }
            narrowing.classes_asked += 1;
            let everything = Selection {
                class: Some(narrowing.class()),
                ..Selection::default()
            };
            return ask(narrowing, Question::Everything, everything);
        };
        let differences: i64 = narrowing.suspects.iter().map(|it| it.surplus.abs()).sum();
        let calls = f64::from(pass.report.calls) + differences as f64 * CALLS_FOR_EACH_DIFFERENCE;
        if calls > LEAST_ALLOWANCE.max(self.calls_of_full_pass / 2.0) {
            return Onward::FallBack(
                "the counts differ by too much to be worth narrowing down".into(),
            );
        }

        // What the full sweep gets for a call tells how large a page is.
        let page_size = 1.5 * tallies.total(0) as f64 / self.calls_of_full_pass.max(1.0);
        let fits_a_page = tallies.within(0, days.clone()) as f64 <= page_size;
        let Some(middle) = tallies.middle(days.clone()).filter(|_| !fits_a_page) else {
            return ask(narrowing, Question::Records, narrowing.select(None, days));
        };
        match tallies.busiest_day() {
            Some(day) if narrowing.end_is_left_out.is_none() => ask(
                narrowing,
                Question::EndDate,
                narrowing.select(Some(0), day..day + 1),
            ),
            _ => {
                let first_part = narrowing.select(Some(narrowing.class()), days.start..middle);
                ask(narrowing, Question::Before(middle), first_part)
            }
        }
    }

    /// Once a span of days has been listed, counts it afresh and queues what the list lacked.
    async fn check(
        &self,
        narrowing: &mut Narrowing,
        tallies: &mut Doc<Tallies>,
        pass: &mut Pass,
    ) -> StoreResult<Option<Onward>> {
        let store = self.ledger.store();
        let Some(Suspect { days, .. }) = narrowing.suspects.pop() else {
            return Ok(None);
        };
        let seen = Seen::load(store, self.sweep, pass).await?;
        let mut fresh = Tallies::default();
        let mut unlisted = Vec::new();
        let dates = start_of(days.start)..start_of(days.end);
        let mut records = pages::dated_pages(store, self.kind(), dates);
        while let Some(page) = records.try_next().await? {
            let is_listed = |record: &&Record| record.deleted || seen.has(pass, &record.key);
            let (listed, others): (Vec<_>, Vec<_>) = page.iter().partition(is_listed);
            listed.into_iter().for_each(|record| fresh.count(record));
            for record in self.of_active_owners(others).await? {
                fresh.count(record);
                if needs_checking(record, pass, self.ledger.now()) {
                    unlisted.push(record.clone());
                }
            }
        }
        (pass.coverage.seen, pass.coverage.seen_items) = Default::default();
        let replace = |tallies: &mut Tallies| tallies.replace(&days, &fresh);
        tallies.update(store, replace).await?;
        self.queue(&unlisted, narrowing, &tallies.value, pass).await
    }

    /// Where the total is lower by at least as many records as another shortcut has not found,
    /// queues those without looking for their days. The total is then asked for again.
    async fn check_not_found(
        &self,
        narrowing: &mut Narrowing,
        tallies: &Tallies,
        pass: &mut Pass,
    ) -> StoreResult<Option<Onward>> {
        let shortfall = narrowing.suspects.last().map_or(0, |it| -it.surplus);
        let is_small = shortfall > 0 && shortfall * MOST_UNLISTED <= tallies.total(0);
        if !is_small || !narrowing.unlisted.is_empty() {
            return Ok(None);
        }
        let kind = self.kind();
        let keys = (self.not_found.iter().cloned()).map(|id| RecordKey { kind, id });
        let stored = self.ledger.load(keys.collect()).await?;
        let now = self.ledger.now();
        let live = (stored.values()).filter(|it| !it.deleted && needs_checking(it, pass, now));
        let missing = self.of_active_owners(live.collect()).await?;
        if missing.is_empty() || missing.len() as i64 > shortfall {
            return Ok(None);
        }
        (narrowing.suspects, narrowing.classes_asked) = Default::default();
        let missing = Vec::from_iter(missing.into_iter().cloned());
        self.queue(&missing, narrowing, tallies, pass).await
    }

    /// The vendor may hide the records of an archived location.
    async fn of_active_owners<'r>(
        &self,
        mut records: Vec<&'r Record>,
    ) -> StoreResult<Vec<&'r Record>> {
        let owners = records.iter().filter_map(|record| record.owner()).collect();
        let owners = self.ledger.load(owners).await?;
        records.retain(|record| {
            let owner = record.owner().and_then(|key| owners.get(&key));
            !owner.is_some_and(Record::is_dormant)
        });
        Ok(records)
    }

    /// Queues records for the read by id that may flag them.
    async fn queue(
        &self,
        unlisted: &[Record],
        narrowing: &mut Narrowing,
        tallies: &Tallies,
        pass: &mut Pass,
    ) -> StoreResult<Option<Onward>> {
        if unlisted.is_empty() {
            return Ok(None);
        }
        (narrowing.unlisted).extend(unlisted.iter().map(|record| record.key.id.clone()));
        let too_many = narrowing.unlisted.len() as i64 * MOST_UNLISTED > tallies.total(0);
        if too_many || self.has_alarm {
            return Ok(Some(Onward::FallBack(
                "too many records are unlisted".into(),
            )));
        }
        // Children go first, so that a run that stops halfway leaves their parent to be found again.
        let children = unlisted.iter().flat_map(Record::children).collect();
        let children = self.ledger.load(children).await?;
        (pass.todo).extend(children.values().chain(unlisted).map(Target::of));
        Ok(Some(Onward::NextList))
    }
}

fn ask(narrowing: &mut Narrowing, question: Question, selection: Selection) -> Onward {
    narrowing.asked = Some(question);
    Onward::Page(Position::start_of_selection(selection))
}

/// One that only a webhook has told of was never read, and is checked too.
fn needs_checking(record: &Record, pass: &Pass, now: Time) -> bool {
    record.tracking.pending.is_none() && !record.was_read_since(pass.started_at, now)
}

fn take_count(question: Question, narrowing: &mut Narrowing, tallies: &Tallies) -> Option<Onward> {
    let Some(count) = narrowing
        .answer
        .take()
        .and_then(|it| i64::try_from(it).ok())
    else {
        return Some(Onward::FallBack("the vendor gives no count".into()));
    };
    let class = narrowing.class();
    match question {
        Question::Everything => narrowing.suspect(EVERY_DATE, count - tallies.total(class)),
        Question::EndDate => narrowing.end_is_left_out = Some(count == 0),
        Question::Before(middle) => {
            let Suspect { days, surplus } = narrowing.suspects.pop()?;
            let first = count - tallies.within(class, days.start..middle);
            narrowing.suspect(days.start..middle, first);
            // What the first part does not explain must be in the second.
            narrowing.suspect(middle..days.end, surplus - first);
        }
        Question::Records => {}
    }
    None
}
