//! The frame around every page, and the pages that a handler can end with: its own, a form that was
//! refused, a secret or an error.

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::parts::Prose;
use super::session::Session;
use super::{address, assets};
use crate::problem::Problem;

/// The guard draws an error as a page.
pub(super) type Drawn = Result<Response, Problem>;

/// An entry of the menu.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Section {
    name: &'static str,
    path: &'static str,
    /// An SVG path, 20 units square.
    icon: &'static str,
}

impl Section {
    pub(super) const OVERVIEW: Self = Self::new(
        "Overview",
        "/",
        "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z",
    );
    pub(super) const REVIEWS: Self = Self::new(
        "Reviews",
        "/reviews",
        "M3 4h14v10H9l-4 3v-3H3zM7 8h6M7 11h3",
    );
    pub(super) const STORES: Self = Self::new(
        "Stores",
        "/stores",
        "M2.5 8 4 3h12l1.5 5zM4 8v9h12V8M8 17v-5h4v5",
    );
    pub(super) const LISTINGS: Self = Self::new(
        "Listings",
        "/listings",
        "M3 3h14v14H3zM3 8h14M3 12.5h14M8 3v14",
    );
    pub(super) const REPORTS: Self =
        Self::new("Reports", "/report", "M3 17h14M5.5 14V9M10 14V3M14.5 14V7");
    pub(super) const ACTIVITY: Self =
        Self::new("Activity", "/activity", "M2 10h4l2.5-6 3 12 2.5-6h4");
    pub(super) const DESTINATIONS: Self = Self::new(
        "Destinations",
        "/destinations",
        "M17 3 3 8.5l6 2.5 2.5 6zM17 3l-8 8",
    );
    pub(super) const SETTINGS: Self =
        Self::new("Settings", "/settings", "M3 6h14M3 14h14M7 3.5v5M13 11.5v5");

    pub(super) const ACCOUNTS: Self = Self::new(
        "All accounts",
        "/accounts",
        "M10 3 2.5 7l7.5 4 7.5-4zM2.5 10.5l7.5 4 7.5-4M2.5 14l7.5 4 7.5-4",
    );

    const FOR_EVERYONE: [Self; 5] = [
        Self::OVERVIEW,
        Self::REVIEWS,
        Self::STORES,
        Self::LISTINGS,
        Self::REPORTS,
    ];
    const FOR_OPERATORS: [Self; 3] = [Self::ACTIVITY, Self::DESTINATIONS, Self::SETTINGS];

    const fn new(name: &'static str, path: &'static str, icon: &'static str) -> Self {
        Self { name, path, icon }
    }
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    title: &'a str,
    session: Option<&'a Session>,
    section: Option<Section>,
    /// A page's template, rendered.
    content: String,
}

impl Layout<'_> {
    fn menus(&self) -> Vec<(&'static str, &'static [Section])> {
        let mut menus = vec![("Business", &Section::FOR_EVERYONE[..])];
        if self
            .session
            .is_some_and(|it| it.viewer().sees_whole_account())
        {
            menus.push(("Mirror", &Section::FOR_OPERATORS[..]));
        }
        if self.session.is_some_and(|it| !it.accounts.is_empty()) {
            menus.push(("Agency", &[Section::ACCOUNTS]));
        }
        menus
    }

    fn is_current(&self, section: &Section) -> bool {
        self.section == Some(*section)
    }
}

fn draw(
    title: &str,
    session: Option<&Session>,
    section: Option<Section>,
    page: impl Template,
) -> Response {
    let whole = page.render().and_then(|content| {
        let layout = Layout {
            title,
            session,
            section,
            content,
        };
        layout.render()
    });
    match whole {
        Ok(html) => match session {
            Some(session) => Html(address::put_in_links(&session.account, html)).into_response(),
            None => Html(html).into_response(),
        },
        Err(error) => {
            tracing::error!(%error, "a page could not be drawn");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

impl Session {
    pub(super) fn page(&self, section: Section, title: &str, page: impl Template) -> Drawn {
        Ok(draw(title, Some(self), Some(section), page))
    }
}

/// A page without the menu.
pub(super) fn bare_page(title: &str, page: impl Template) -> Response {
    draw(title, None, None, page)
}

/// Why a form was refused, to show above it.
#[derive(Template, Default)]
#[template(
    ext = "html",
    source = r#"{% if let Some(cause) = cause %}<p class="notice bad" role="alert">{{ cause }}</p>{% endif %}"#
)]
pub(super) struct Refusal {
    cause: Option<Prose>,
}

impl askama::filters::HtmlSafe for Refusal {}

impl Refusal {
    /// Passes on a problem that is not about what was typed.
    pub(super) fn of(problem: Problem) -> Result<Self, Problem> {
        if !problem.is_refusal() {
            return Err(problem);
        }
        let cause = Some(Prose::sentence(&problem.detail));
        Ok(Self { cause })
    }

    /// What a filter found, or nothing and the reason.
    pub(super) fn split<T>(found: Result<T, Problem>) -> Result<(Option<T>, Self), Problem> {
        match found {
            Ok(found) => Ok((Some(found), Self::default())),
            Err(problem) => Ok((None, Self::of(problem)?)),
        }
    }

    pub(super) fn is_set(&self) -> bool {
        self.cause.is_some()
    }

    pub(super) fn status(&self) -> StatusCode {
        match self.cause {
            Some(_) => StatusCode::UNPROCESSABLE_ENTITY,
            None => StatusCode::OK,
        }
    }
}

pub(super) fn with_status(status: StatusCode, page: Drawn) -> Drawn {
    Ok((status, page?).into_response())
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    title: &'static str,
    detail: Prose,
    is_missing: bool,
}

pub(super) fn error_page(problem: &Problem, session: Option<&Session>) -> Response {
    let title = match problem.status() {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        status if status.is_server_error() => "Not available right now",
        _ => "That did not work",
    };
    let page = ErrorPage {
        title,
        detail: Prose::sentence(&problem.detail),
        is_missing: problem.status() == StatusCode::NOT_FOUND,
    };
    (problem.status(), draw(title, session, None, page)).into_response()
}

/// A key or a signing secret, on the one occasion that it can be seen.
#[derive(Template)]
#[template(path = "secret.html")]
pub(super) struct Secret<'a> {
    pub(super) title: &'a str,
    pub(super) secret: &'a str,
    pub(super) advice: &'a str,
    pub(super) back: &'a str,
}

/// Marks the response that holds a [`Secret`].
#[derive(Clone)]
pub(super) struct ShownOnce {
    pub(super) back: String,
}

impl Secret<'_> {
    pub(super) fn show(self, session: &Session, section: Section) -> Drawn {
        let back = self.back.to_owned();
        let page = session.page(section, self.title, self)?;
        Ok((Extension(ShownOnce { back }), page).into_response())
    }
}
