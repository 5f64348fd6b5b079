//! When a daily or weekly digest is due.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Weekday;
use jiff::tz::{self, TimeZone};
use jiff::{Timestamp, ToSpan, civil};
use mirror_model::{InvalidInput, Time, closest};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A time of day on the clocks of one zone. Written, and stored, as `08:00 Europe/Paris`, or for a
/// weekly one `Mon 08:00 Europe/Paris`.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct DigestSchedule {
    weekday: Option<Weekday>,
    time: civil::Time,
    zone: TimeZone,
}

impl DigestSchedule {
    /// Reads the values of `--digest` and `--time-zone`.
    pub fn parse(time: &str, zone: &str) -> Result<Self, InvalidInput> {
        let (first_word, rest) = time.trim().split_once(' ').unwrap_or_default();
        let weekday = parse_weekday(first_word);
        Ok(Self {
            weekday,
            time: parse_time(if weekday.is_some() { rest } else { time })?,
            zone: parse_zone(zone)?,
        })
    }

    pub fn is_weekly(&self) -> bool {
        self.weekday.is_some()
    }

    /// The first time that the digest is due after `after`: once on each of its local days.
    ///
    /// A time that the clocks skip in spring is moved on by the length of the gap. One that they
    /// show twice in autumn counts the first time.
    pub fn next_after(&self, after: Time) -> Time {
        let Ok(instant) = Timestamp::from_millisecond(after.millis()) else {
            return Time::MAX;
        };
        // From yesterday, whose time a gap just before midnight may have moved into today.
        let yesterday = self
            .zone
            .to_datetime(instant)
            .date()
            .saturating_sub(1.day());
        (yesterday.series(1.day()))
            .filter(|day| self.weekday.is_none_or(|weekday| day.weekday() == weekday))
            .filter_map(|day| self.zone.to_timestamp(day.to_datetime(self.time)).ok())
            .find(|due| *due > instant)
            .map_or(Time::MAX, |due| Time::from_millis(due.as_millisecond()))
    }
}

const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// A day's name, or at least its first three letters.
fn parse_weekday(word: &str) -> Option<Weekday> {
    let typed = word.trim_end_matches([',', '.', 's']).to_lowercase();
    let is_it = |name: &&str| typed.len() >= 3 && name.to_lowercase().starts_with(&typed);
    Weekday::from_monday_zero_offset(WEEKDAYS.iter().position(is_it)? as i8).ok()
}

fn parse_time(text: &str) -> Result<civil::Time, InvalidInput> {
    let typed = text.split_whitespace().collect::<String>().to_uppercase();
    ["%H:%M", "%I:%M%p", "%I%p", "%H:%M:00"]
        .into_iter()
        .find_map(|format| civil::Time::strptime(format, &typed).ok())
        .ok_or_else(|| {
            InvalidInput(format!(
                "{text:?} is not a time of day: write it as 08:00 or 17:30, or for once a week as 'Mon 08:00'"
            ))
        })
}

fn parse_zone(text: &str) -> Result<TimeZone, InvalidInput> {
    let typed = text.trim().replace(' ', "_");
    if let Some(zone) = TimeZone::get(&typed)
        .ok()
        .filter(|zone| zone.iana_name().is_some())
    {
        return Ok(zone);
    }
    let names: Vec<String> = tz::db().available().map(|name| name.to_string()).collect();
    let names = || names.iter().map(String::as_str);
    let city = format!("/{}", typed.to_lowercase());
    let guess = names()
        .find(|name| name.to_lowercase().ends_with(&city))
        .or_else(|| closest(&typed, names()));
    let hint = match guess {
        Some(name) => format!("did you mean {name}?"),
        None => "give a name such as Europe/Paris, America/New_York or UTC".into(),
    };
    Err(InvalidInput(format!("{text:?} is not a time zone: {hint}")))
}

impl fmt::Display for DigestSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = self.zone.iana_name().unwrap_or("UTC");
        if let Some(weekday) = self.weekday {
            write!(
                f,
                "{:.3} ",
                WEEKDAYS[weekday.to_monday_zero_offset() as usize]
            )?;
        }
        write!(f, "{} {zone}", self.time.strftime("%H:%M"))
    }
}

impl FromStr for DigestSchedule {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (time, zone) = text.rsplit_once(' ').unwrap_or((text, ""));
        Self::parse(time, zone)
    }
}
