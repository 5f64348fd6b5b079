//! Who is signed in.
//!
//! A session is a sealed cookie, so the server stores nothing and any copy of the function can read
//! it. The cookie holds the key itself, which is checked on every request. So a session dies with its
//! key, and someone who can read the `config` table still cannot make one.
//!
//! Before the sealed part, the cookie may have the label of the account that is open. An operator
//! switches accounts by changing that. Anyone else's cookie opens only under their own account's seal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, header};
use cookie::{Cookie, SameSite};
use mirror_model::{Account, DAY, HOUR, Time};
use mirror_query::{Queries, Scope, Viewer};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::caller::Caller;
use crate::keys::{Grant, account_in_key, random_hex};
use crate::params::Params;
use crate::problem::Problem;
use crate::seal::Seal;
use crate::site::Site;

const PURPOSE: &str = "session";
const SESSION_LASTS: Duration = DAY.saturating_mul(14);

/// The link is printed, and so may end up in a log.
const LINK_LASTS: Duration = HOUR;

#[derive(Serialize, Deserialize)]
struct Ticket {
    /// Unset for the operator.
    key: Option<String>,
    form_token: String,
    expires_at: Time,
}

#[derive(Clone)]
pub(super) struct Session {
    pub(super) caller: Caller,
    /// The name of the key.
    pub(super) name: String,
    pub(super) is_admin: bool,
    /// They may open every account.
    pub(super) is_operator: bool,
    pub(super) account: Account,
    /// All that an operator can switch among. Empty if there is no other.
    pub(super) accounts: Vec<Account>,
    /// Every form carries it, which another site's form cannot.
    pub(super) form_token: String,
    /// What the action that led to this page did.
    pub(super) outcome: Option<&'static str>,
}

/// Whoever started this process. They have no key, and their session ends with the process.
pub(crate) struct Operator {
    pub(super) seal: Seal,
    token: String,
    invited_at: Instant,
    has_come: AtomicBool,
}

impl Operator {
    pub(crate) fn new() -> Self {
        Self {
            seal: Seal::new(&random_hex()),
            token: random_hex(),
            invited_at: Instant::now(),
            has_come: AtomicBool::new(false),
        }
    }

    pub(crate) fn link(&self) -> String {
        format!("{}?token={}", super::guard::SIGN_IN, self.token)
    }

    /// True once at most.
    pub(super) fn redeem(&self, token: &str) -> bool {
        same_secret(token, &self.token)
            && self.invited_at.elapsed() < LINK_LASTS
            && !self.has_come.swap(true, Ordering::Relaxed)
    }
}

/// It compares hashes, so its time does not show how much of a guess was right.
pub(super) fn same_secret(given: &str, expected: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(expected)
}

impl Session {
    /// `None` if there is no cookie, or it no longer counts.
    pub(super) async fn of(site: &Site, headers: &HeaderMap) -> Result<Option<Self>, Problem> {
        let Some((_, sealed)) = cookie_in(headers) else {
            return Ok(None);
        };
        let Some(accounts) = site.accounts.upgrade() else {
            return Self::in_own_account(site, &sealed).await;
        };
        let mut session = None;
        if site.account() != accounts.first.account() {
            session = Self::of_operator(&accounts.first, &sealed).await?;
        }
        let mut session = match session {
            Some(operator) => operator.visiting(site),
            None => match Self::in_own_account(site, &sealed).await? {
                Some(session) => session,
                None => return Ok(None),
            },
        };
        if session.is_operator {
            session.accounts = accounts.labels().await?;
            if session.accounts.len() == 1 {
                session.accounts.clear();
            }
        }
        Ok(Some(session))
    }

    /// It never waits for a key that may be new, so it costs a client's request nothing.
    async fn of_operator(first: &Site, sealed: &str) -> Result<Option<Self>, Problem> {
        let seals = [
            first.operator.as_ref().map(|it| it.seal.clone()),
            first.keyring.known_seal().await?,
        ];
        if !seals
            .iter()
            .flatten()
            .any(|seal| seal.open(PURPOSE, sealed).is_some())
        {
            return Ok(None);
        }
        let session = Self::in_own_account(first, sealed).await?;
        Ok(session.filter(|session| session.is_operator))
    }

    /// A form that was drawn for one account is refused by another, as when a second tab has switched.
    fn visiting(self, site: &Site) -> Self {
        Self {
            caller: self.caller.with_viewer(site.viewer(Scope::Account)),
            account: site.account().clone(),
            form_token: format!("{}.{}", self.form_token, site.account()),
            ..self
        }
    }

    async fn in_own_account(site: &Site, sealed: &str) -> Result<Option<Self>, Problem> {
        let open = |seal: &Seal| {
            let ticket: Ticket = serde_json::from_str(&seal.open(PURPOSE, sealed)?).ok()?;
            (site.keyring.keys.now() < ticket.expires_at).then_some(ticket)
        };
        if let Some(Operator { seal, .. }) = &site.operator
            && let Some(ticket) = open(seal)
        {
            let caller = Caller::new(site.viewer(Scope::Account), seal.clone());
            let grant = Grant {
                admin: true,
                operator: true,
                ..Grant::default()
            };
            return Ok(Some(Self::new(
                site,
                caller,
                "operator".into(),
                &grant,
                ticket,
            )));
        }
        let Some(ticket) = site.keyring.seal().await?.as_ref().and_then(open) else {
            return Ok(None);
        };
        let key = ticket.key.as_deref().unwrap_or_default();
        let Some(recognized) = site.keyring.recognize(key).await? else {
            return Ok(None);
        };
        let (caller, key) = (Caller::admit(site, &recognized)?, recognized.key);
        let name = key.name.to_string();
        Ok(Some(Self::new(site, caller, name, &key.grant, ticket)))
    }

    fn new(site: &Site, caller: Caller, name: String, grant: &Grant, ticket: Ticket) -> Self {
        Self {
            caller,
            name,
            is_admin: grant.admin,
            is_operator: grant.operator,
            account: site.account().clone(),
            accounts: Vec::new(),
            form_token: ticket.form_token,
            outcome: None,
        }
    }

    pub(super) fn viewer(&self) -> &Viewer {
        &self.caller.viewer
    }

    pub(super) fn whole_account(&self) -> Result<&Queries, Problem> {
        Ok(self.viewer().whole_account()?)
    }

    /// The link to the rest of the list at `path`. [`Caller::place_in`] reads it under that name.
    pub(super) fn link_to_more(
        &self,
        path: &str,
        params: &Params,
        place: &impl Serialize,
    ) -> String {
        let after = self.caller.page_token(path, place);
        params.without("done").with("after", after).link(path)
    }

    /// For the pages that only lead to an action.
    pub(super) fn require_admin(&self) -> Result<(), Problem> {
        if self.is_admin {
            return Ok(());
        }
        let detail = "only an admin key can do this: ask whoever runs the mirror for one";
        Err(Problem::new(axum::http::StatusCode::FORBIDDEN, detail))
    }
}

/// The `Set-Cookie` value that starts a session.
pub(super) fn begin(request: &HeaderMap, seal: &Seal, key: Option<&str>, now: Time) -> String {
    let ticket = Ticket {
        key: key.map(str::to_owned),
        form_token: random_hex(),
        expires_at: now + SESSION_LASTS,
    };
    let sealed = seal.close(PURPOSE, &serde_json::json!(ticket).to_string());
    let value = match key.and_then(account_in_key) {
        Some(account) => format!("{account}.{sealed}"),
        None => sealed,
    };
    set_cookie(request, value, SESSION_LASTS)
}

/// The `Set-Cookie` value that takes the same session to another account.
pub(super) fn switch(request: &HeaderMap, account: &Account) -> String {
    let (_, sealed) = cookie_in(request).unwrap_or_default();
    set_cookie(request, format!("{account}.{sealed}"), SESSION_LASTS)
}

pub(crate) fn account_in_cookie(request: &HeaderMap) -> Option<Account> {
    cookie_in(request)?.0
}

pub(super) fn end(request: &HeaderMap) -> String {
    set_cookie(request, String::new(), Duration::ZERO)
}

fn set_cookie(request: &HeaderMap, value: String, life: Duration) -> String {
    // TLS ends before this server, at a Function URL or a proxy.
    let is_https = header_text(request, "x-forwarded-proto").starts_with("https")
        || header_text(request, "origin").starts_with("https://");
    let cookie = Cookie::build((cookie_name(request), value))
        .path("/")
        .max_age(life.try_into().unwrap_or_default())
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https);
    cookie.to_string()
}

/// Browsers share cookies between a host's ports, so the name keeps two local consoles apart.
fn cookie_name(request: &HeaderMap) -> String {
    let port = header_text(request, "host").rsplit_once(':');
    match port.and_then(|(_, port)| port.parse::<u16>().ok()) {
        Some(port) => format!("mirror_session_{port}"),
        None => "mirror_session".into(),
    }
}

/// The account that it names, if any, and its sealed part.
fn cookie_in(request: &HeaderMap) -> Option<(Option<Account>, String)> {
    let (name, lines) = (cookie_name(request), request.get_all(header::COOKIE));
    let lines = lines.iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    let cookie = cookies.find(|cookie| cookie.name() == name)?;
    let (label, sealed) = cookie
        .value()
        .split_once('.')
        .unwrap_or(("", cookie.value()));
    Some((label.parse().ok(), sealed.to_owned()))
}

pub(super) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}
