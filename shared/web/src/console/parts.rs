//! Small pieces that many pages show. Each is a template, so it escapes what it is given.

use askama::Template;
use askama::filters::HtmlSafe;
use mirror_model::{Link, LocationId, RecordKey, Time, json};
use mirror_query::text::{name_on_one_line, printable_lines};
use mirror_query::{Namesakes, StoreCard, Stores};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::session::Session;

const NOT_IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b':')
    .remove(b'.');

/// A longer name is cut, so that a list of a thousand stays small.
const LONGEST_NAME: usize = 80;

pub(super) fn record_path(key: &RecordKey) -> String {
    let id = utf8_percent_encode(&key.id, NOT_IN_A_SEGMENT);
    format!("/records/{}/{id}", key.kind)
}

/// A stranger's text, with its lines, and cut if it is longer than `most_bytes`.
pub(super) fn excerpt(text: &str, most_bytes: usize) -> String {
    json::cut(&printable_lines(text), most_bytes)
}

/// A stranger's short text, such as a name.
pub(super) fn short(text: &str) -> String {
    json::cut(&name_on_one_line(text), LONGEST_NAME)
}

pub(super) fn joined(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// `12,345`.
pub(super) fn grouped(number: impl ToString) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A time in UTC, which the script rewrites in the viewer's zone.
#[derive(Template, Clone, Copy)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ time }}">{{ self.in_utc() }}</time>"#
)]
pub(super) struct Moment {
    time: Time,
}

impl Moment {
    pub(super) fn at(time: Time) -> Self {
        Self { time }
    }

    pub(super) fn parse(text: Option<&str>) -> Option<Self> {
        text?.parse().ok().map(Self::at)
    }

    fn in_utc(&self) -> String {
        let day = self.time.date().strftime("%b %-d, %Y");
        format!("{day}, {} UTC", &self.time.to_string()[11..16])
    }
}

/// A time that may not have come yet.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(moment) = moment %}{{ moment }}{% else %}<span class="muted">Never</span>{% endif %}"#
)]
pub(super) struct Ever {
    moment: Option<Moment>,
}

impl Ever {
    pub(super) fn at(time: Option<Time>) -> Self {
        let moment = time.map(Moment::at);
        Self { moment }
    }
}

/// A state, as a word and a colour.
#[derive(Template, Clone)]
#[template(
    ext = "html",
    source = r#"<span class="badge {{ tone }}">{{ word }}</span>"#
)]
pub(super) struct Badge {
    /// One of the classes below.
    pub(super) tone: &'static str,
    pub(super) word: String,
}

pub(super) const GOOD: &str = "good";
pub(super) const WARN: &str = "warn";
pub(super) const BAD: &str = "bad";
pub(super) const ACCENT: &str = "accent";
pub(super) const PLAIN: &str = "plain";

impl Badge {
    pub(super) fn new(tone: &'static str, word: impl Into<String>) -> Self {
        let word = word.into();
        Self { tone, word }
    }
}

/// A link that someone else wrote. It opens only if it is `http` or `https`.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(link) = link %}<a class="outside" href="{{ link.as_str() }}" target="_blank" rel="noopener noreferrer">{{ label }}</a>{% endif %}"#
)]
pub(super) struct Outside {
    link: Option<Link>,
    label: String,
}

impl Outside {
    pub(super) fn new(url: Option<&str>, label: impl Into<String>) -> Self {
        let (link, label) = (url.and_then(Link::new), label.into());
        Self { link, label }
    }

    pub(super) fn opens(&self) -> bool {
        self.link.is_some()
    }
}

/// A link to a store's page.
#[derive(Template, Clone)]
#[template(
    ext = "html",
    source = r#"<a href="/stores/{{ id }}"><bdi>{{ name }}</bdi></a>"#
)]
pub(super) struct StoreLink {
    pub(super) id: LocationId,
    pub(super) name: String,
}

impl StoreLink {
    pub(super) fn new(id: LocationId, name: Option<&str>) -> Self {
        let name = name.map_or_else(|| format!("Store {id}"), short);
        Self { id, name }
    }

    pub(super) fn of_card(id: LocationId, card: &StoreCard) -> Self {
        Self::new(id, card.name.as_deref())
    }

    /// Adds its city or its code, if another store has its name.
    pub(super) fn told_from(self, namesakes: &Namesakes) -> Self {
        let name = namesakes.label(self.id, &self.name);
        Self { name, ..self }
    }

    pub(super) fn among(stores: &Stores, id: LocationId) -> Self {
        Self::new(
            id,
            stores.cards.get(&id).and_then(|card| card.name.as_deref()),
        )
    }
}

/// An average rating.
#[derive(Template, Clone, Copy, Default)]
#[template(path = "parts/score.html")]
pub(super) struct Score {
    pub(super) average: Option<f64>,
}

/// How far an average rating has moved.
#[derive(Template, Clone, Copy, Default)]
#[template(path = "parts/trend.html")]
pub(super) struct Trend {
    pub(super) change: Option<f64>,
}

impl Trend {
    /// The change as it is shown, to one decimal.
    fn tenths(&self) -> Option<f64> {
        self.change.map(|change| (change * 10.0).round() / 10.0)
    }
}

/// The hidden fields that show a form to be the session's own, and which page it is from.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<input type="hidden" name="form_token" value="{{ session.form_token }}"><input type="hidden" name="page_id" value="{{ session.page_id }}">"#
)]
pub(super) struct FormToken<'a> {
    session: &'a Session,
}

/// A form that is only a button. It is left out for someone who cannot act.
#[derive(Template)]
#[template(path = "parts/button.html")]
pub(super) struct Button<'a> {
    session: &'a Session,
    action: String,
    label: &'a str,
    fields: Vec<(&'a str, String)>,
    confirmation: Option<Confirmation<'a>>,
}

/// What a button asks first: "Revoke the key **ada**? Whoever uses it is signed out."
struct Confirmation<'a> {
    question: &'a str,
    object: String,
    warning: &'a str,
}

impl<'a> Button<'a> {
    pub(super) fn asking(
        mut self,
        question: &'a str,
        object: impl ToString,
        warning: &'a str,
    ) -> Self {
        let object = object.to_string();
        self.confirmation = Some(Confirmation {
            question,
            object,
            warning,
        });
        self
    }

    /// Adds a hidden field.
    pub(super) fn with(mut self, name: &'a str, value: impl ToString) -> Self {
        self.fields.push((name, value.to_string()));
        self
    }
}

impl Session {
    pub(super) fn token(&self) -> FormToken<'_> {
        FormToken { session: self }
    }

    /// It posts to `path` with `verb` as one more segment.
    pub(super) fn button<'a>(&'a self, path: &str, verb: &str, label: &'a str) -> Button<'a> {
        Button {
            session: self,
            action: format!("{path}/{verb}"),
            label,
            fields: Vec::new(),
            confirmation: None,
        }
    }
}

enum Piece {
    Words(String),
    Command(String),
    Time(Moment),
}

/// One of the mirror's own messages, with its commands as code and its times in the viewer's zone.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for piece in pieces %}{% match piece %}\
        {% when Piece::Words(words) %}{{ words }}\
        {% when Piece::Command(command) %}<code>{{ command }}</code>\
        {% when Piece::Time(moment) %}{{ moment }}\
        {% endmatch %}{% endfor %}"
)]
pub(super) struct Prose {
    pieces: Vec<Piece>,
}

impl Prose {
    pub(super) fn sentence(message: &str) -> Self {
        let message = capitalized(excerpt(message, 1000).trim_end_matches('.')) + ".";
        let mut pieces = Vec::new();
        for (index, part) in message.split('`').enumerate() {
            if index % 2 == 1 {
                pieces.push(Piece::Command(part.to_owned()));
                continue;
            }
            for word in part.split_inclusive(' ') {
                let bare = word.trim_end_matches([' ', ',', ':', '.']);
                let moment = Moment::parse(bare.ends_with('Z').then_some(bare));
                let rest = moment.map_or(word, |_| &word[bare.len()..]);
                pieces.extend(moment.map(Piece::Time));
                pieces.push(Piece::Words(rest.to_owned()));
            }
        }
        Self { pieces }
    }
}

pub(super) fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}

impl HtmlSafe for Moment {}
impl HtmlSafe for Ever {}
impl HtmlSafe for Badge {}
impl HtmlSafe for Outside {}
impl HtmlSafe for StoreLink {}
impl HtmlSafe for Score {}
impl HtmlSafe for Trend {}
impl HtmlSafe for FormToken<'_> {}
impl HtmlSafe for Button<'_> {}
impl HtmlSafe for Prose {}
