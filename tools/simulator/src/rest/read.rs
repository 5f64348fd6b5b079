//! One request: its parameters, and the moment of the account that answers it.

use std::{collections::BTreeMap, ops::Range, str::FromStr};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Cap, Config, Key, Millis, Readings,
    account::Account,
    ids::parse_global_id,
    stats::{Overview, Period},
    time::{self, DAY},
    timeline::Timeline,
};

pub(super) type Answer = Result<Value, Failure>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    pub status: u16,
    pub code: &'static str,
    pub message: &'static str,
}

impl Failure {
    pub(super) const BAD_KEY: Self = Self {
        status: 401,
        code: "SY90005",
        message: "Invalid Token",
    };

    pub(super) fn malformed(message: &'static str) -> Self {
        Self {
            status: 400,
            code: "SY90006",
            message,
        }
    }

    pub(super) fn not_found(readings: &Readings) -> Self {
        let code = if readings.not_found_is_sy90007 {
            "SY90007"
        } else {
            "SY90002"
        };
        Self {
            status: 404,
            code,
            message: "Nothing is there",
        }
    }
}

pub(super) struct Read<'a> {
    pub account: &'a Account,
    pub config: &'a Config,
    pub readings: &'a Readings,
    /// How far the answering replica has got.
    pub as_of: Millis,
    /// The id in the path, if it has one.
    pub id: String,
    query: BTreeMap<String, String>,
    /// The records in the answer.
    pub shown: Vec<Key>,
    pub overviews: Vec<(Period, Overview)>,
    /// The periods for whose figures a caller may have needed this answer.
    pub needed_for: Vec<Period>,
    /// A location and its count of all reviews, if the answer has that.
    pub total: Option<(u64, usize)>,
    /// The count and the average that a timeline gives each period.
    pub timeline: Vec<(Period, (usize, f64))>,
}

impl<'a> Read<'a> {
    pub(super) fn new(
        account: &'a Account,
        config: &'a Config,
        as_of: Millis,
        id: String,
        query: &str,
    ) -> Self {
        Self {
            account,
            config,
            readings: &config.readings,
            as_of,
            id,
            query: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            shown: Vec::new(),
            overviews: Vec::new(),
            needed_for: Vec::new(),
            total: None,
            timeline: Vec::new(),
        }
    }

    pub(super) fn not_found(&self) -> Failure {
        Failure::not_found(self.readings)
    }

    /// One of the account's things, as the answering replica has it.
    pub(super) fn find<K: Ord, T: Clone>(
        &self,
        things: &'a BTreeMap<K, Timeline<T>>,
        id: &K,
    ) -> Option<&'a T> {
        things.get(id)?.at(self.as_of)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parsed = self.text(name).map(str::parse).transpose();
        parsed.map_err(|_| Failure::malformed("A parameter has the wrong type"))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parsed = self.text(name).map(serde_json::from_str).transpose();
        parsed.map_err(|_| Failure::malformed("A parameter is not the JSON that was expected"))
    }

    /// As many of the ids in a JSON array as one call answers.
    pub(super) fn ids(&self, name: &str) -> Result<Option<Vec<String>>, Failure> {
        let Some(mut ids) = self.json::<Vec<String>>(name)? else {
            return Ok(None);
        };
        ids.truncate(capped(ids.len(), self.config.ids_per_call, "Too many ids")?);
        Ok(Some(ids))
    }

    /// The location in the path, by either form of its id.
    pub(super) fn location(&self) -> Result<u64, Failure> {
        let id = self
            .id
            .parse()
            .ok()
            .or_else(|| parse_global_id("Location", &self.id));
        let exists = |id: &u64| self.find(&self.account.locations, id).is_some();
        id.filter(|id| self.readings.unknown_location_is_empty || exists(id))
            .ok_or(self.not_found())
    }

    /// The times that a `startDate` and an `endDate` cover.
    pub(super) fn dates(
        &self,
        start: Option<&str>,
        end: Option<&str>,
    ) -> Result<Range<Millis>, Failure> {
        let parse = |text| time::parse_date(text).ok_or(Failure::malformed("A date is YYYY-MM-DD"));
        let last_day = if self.readings.end_date_is_exclusive {
            0
        } else {
            DAY
        };
        let start = start.map(parse).transpose()?.unwrap_or(Millis::MIN);
        let end = end
            .map(parse)
            .transpose()?
            .map_or(Millis::MAX, |end| end + last_day);
        Ok(start..end.max(start))
    }
}

pub(super) fn capped(wanted: usize, cap: Cap, refusal: &'static str) -> Result<usize, Failure> {
    match cap {
        Cap::Refuse(most) if wanted > most => Err(Failure::malformed(refusal)),
        Cap::Refuse(most) | Cap::Truncate(most) => Ok(wanted.min(most)),
    }
}
