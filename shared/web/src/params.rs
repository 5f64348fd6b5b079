//! A request's query string, or a posted form. Every refusal names the parameter at fault.

use std::convert::Infallible;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use mirror_model::{Time, closest};
use mirror_query::{Columns, Condition, Period, parse_since, parse_until};

use crate::problem::Problem;

const DEFAULT_LIMIT: u64 = 100;
const HIGHEST_LIMIT: u64 = 1000;
const MOST_CONDITIONS: usize = 20;

/// Names and their values, in order. A parameter with an empty value counts as left out.
#[derive(Debug, Clone, Default)]
pub(crate) struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(
            request.uri.query().unwrap_or_default().as_bytes(),
        ))
    }
}

impl Params {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let pairs = url::form_urlencoded::parse(encoded).into_owned();
        Self(
            pairs
                .filter(|(_, value)| !value.trim().is_empty())
                .collect(),
        )
    }

    /// Refuses any other parameter, since a misspelt filter would silently give too much.
    pub(crate) fn only(&self, known: &[&str]) -> Result<(), Problem> {
        let mut names = self.0.iter().map(|(name, _)| name.as_str());
        let Some(unknown) = names.find(|name| !known.contains(name)) else {
            return Ok(());
        };
        let hint = match closest(&unknown.to_lowercase(), known.iter().copied()) {
            Some(guess) => format!("did you mean {guess}?"),
            None if known.is_empty() => "it takes none".into(),
            None => format!("it takes {}", known.join(", ")),
        };
        let fault = format!("is not a parameter of this route: {hint}");
        Err(Problem::bad_parameter(unknown, fault))
    }

    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |(other, _)| other == name);
        named.map(|(_, value)| value.trim())
    }

    /// The first value of that name, or nothing.
    pub(crate) fn text<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().unwrap_or_default()
    }

    pub(crate) fn has(&self, name: &str, value: impl Display) -> bool {
        let value = value.to_string();
        self.all(name).any(|other| other == value)
    }

    pub(crate) fn add(&mut self, name: &str, value: impl Display) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    pub(crate) fn without(&self, name: &str) -> Self {
        let others = self.0.iter().filter(|(other, _)| other != name);
        Self(others.cloned().collect())
    }

    pub(crate) fn with(&self, name: &str, value: impl Display) -> Self {
        let mut params = self.without(name);
        params.add(name, value);
        params
    }

    /// A link to `path` with these as its query.
    pub(crate) fn link(&self, path: &str) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        match query.extend_pairs(&self.0).finish() {
            query if query.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }

    pub(crate) fn read<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Problem> {
        if self.all(name).count() > 1 {
            return Err(Problem::bad_parameter(name, "is given more than once"));
        }
        let value = self.all(name).next().map(parse).transpose();
        value.map_err(|error| Problem::bad_parameter(name, error))
    }

    pub(crate) fn one<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.read(name, str::parse)
    }

    /// Values separated by commas, or in several parameters of one name.
    pub(crate) fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>, Problem> {
        let values = self.all(name).flat_map(|value| value.split(','));
        let values = values.filter(|value| !value.trim().is_empty());
        let values: Result<_, _> = values.map(str::parse).collect();
        values.map_err(|error| Problem::bad_parameter(name, error))
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, Problem> {
        let flag = self.read(name, |text| match text.to_lowercase().as_str() {
            "true" | "1" | "yes" => Ok(true),
            "false" | "0" | "no" => Ok(false),
            _ => Err("is true or false"),
        });
        Ok(flag?.unwrap_or(false))
    }

    pub(crate) fn number(
        &self,
        name: &str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, Problem> {
        self.read(name, |text| {
            let number = text.parse().ok().filter(|number| range.contains(number));
            number.ok_or(format!(
                "is a whole number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }

    pub(crate) fn limit(&self) -> Result<usize, Problem> {
        let limit = self.number("limit", 1..=HIGHEST_LIMIT)?;
        Ok(limit.unwrap_or(DEFAULT_LIMIT) as usize)
    }

    pub(crate) fn period(&self, now: Time) -> Result<Period, Problem> {
        let since = self.read("since", |text| parse_since(text, now))?;
        let until = self.read("until", |text| parse_until(text, now))?;
        Ok(Period::new(since, until)?)
    }

    pub(crate) fn conditions(
        &self,
        columns: &Columns,
        now: Time,
    ) -> Result<Vec<Condition>, Problem> {
        if self.all("where").count() > MOST_CONDITIONS {
            let fault = format!("can be given {MOST_CONDITIONS} times at most");
            return Err(Problem::bad_parameter("where", fault));
        }
        let parse = |text| {
            let condition = Condition::parse(text, columns, now)?;
            condition.check_type().map(|()| condition)
        };
        Ok(self.all("where").map(parse).collect::<Result<_, _>>()?)
    }
}

pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}
