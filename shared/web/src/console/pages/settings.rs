//! The sweeps, the use of the budget, and the keys.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use mirror_model::{InvalidInput, Time};
use mirror_pipeline::{SweepStatus, WindowUse};
use mirror_query::parse_expiry;
use mirror_query::text::{count, span};

use super::{named, sweeps_in};
use crate::console::filters::Pager;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Refusal, Secret, Section, with_status};
use crate::console::outcome::Outcome;
use crate::console::parts::{BAD, Badge, Ever, GOOD, Moment, PLAIN, Prose, WARN, grouped};
use crate::console::session::Session;
use crate::console::store_names::{Entry, StoreNames};
use crate::console::words;
use crate::keys::{Grant, KeyError, KeyName, KeySummary};
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

const PATH: &str = "/settings";
const KEYS_PER_PAGE: usize = 50;

struct SweepRow {
    name: String,
    every: String,
    last_complete: Ever,
    state: Badge,
    note: Option<Prose>,
}

impl SweepRow {
    fn new(sweep: &SweepStatus) -> Self {
        let (tone, word) = match sweep {
            _ if sweep.not_offered => (PLAIN, "Not in the plan"),
            _ if sweep.behind => (BAD, "Behind"),
            _ if sweep.backfill.is_some() => (WARN, "Importing"),
            _ if !sweep.problems.is_empty() => (WARN, "Incomplete"),
            _ if sweep.stretched => (WARN, "Slowed by the budget"),
            _ if sweep.running => (GOOD, "Running"),
            _ if sweep.fell_back.is_some() => (PLAIN, "Left to the full sweep"),
            _ if sweep.last_complete_at.is_none() => (PLAIN, "Not run yet"),
            _ => (GOOD, "Up to date"),
        };
        let left_out = sweep
            .problems
            .last()
            .map(|it| format!("{}: {}", it.what, it.cause));
        Self {
            name: words::label(sweep.name),
            every: span(Duration::from_secs(sweep.every_seconds)),
            last_complete: Ever::at(sweep.last_complete_at),
            state: Badge::new(tone, word),
            note: sweep
                .last_error
                .clone()
                .or(left_out)
                .or(sweep.fell_back.clone())
                .map(|text| Prose::sentence(&text)),
        }
    }
}

struct KeyRow {
    name: KeyName,
    path: String,
    access: String,
    created_at: Time,
    expires: Ever,
    has_expired: bool,
}

impl KeyRow {
    fn new(key: KeySummary, names: &StoreNames, now: Time) -> Self {
        let locations = Vec::from_iter(key.grant.locations.iter());
        let access = match locations[..] {
            _ if key.grant.operator && key.grant.admin => "Admin of every account".into(),
            _ if key.grant.operator => "Reads every account".into(),
            _ if key.grant.admin => "Admin".into(),
            [] => "Reads everything".into(),
            _ if locations.len() <= 3 || locations.iter().any(|it| it.is_group()) => {
                format!("Reads {}", names.of_all(locations))
            }
            _ => format!("Reads {}", count(locations.len() as u64, "store")),
        };
        Self {
            path: format!("/keys/{}", key.name),
            name: key.name,
            access,
            created_at: key.created_at,
            expires: Ever::at(key.grant.expires_at),
            has_expired: key.grant.has_expired(now),
        }
    }
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Page<'a> {
    session: &'a Session,
    sweeps: Vec<SweepRow>,
    budget: Vec<WindowUse>,
    paused_until: Option<Moment>,
    keys: Vec<KeyRow>,
    pager: Pager,
    stores: Vec<Entry>,
    /// What was typed in the form that makes a key.
    typed: &'a Params,
    refusal: Refusal,
}

/// The first account may be a client's too, and its admins have no say over the operator's keys.
fn is_for(session: &Session, key: &KeySummary) -> bool {
    session.is_operator || !key.grant.operator
}

async fn draw(site: &Site, session: &Session, typed: &Params, refusal: Refusal) -> Drawn {
    let account = session.whole_account()?;
    let (status, names) = (account.status().await?, session.store_names().await?);
    let sweeps = sweeps_in(&status).map(SweepRow::new).collect();
    let mut keys = if session.is_admin {
        site.keyring.keys.list().await?
    } else {
        Vec::new()
    };
    keys.retain(|key| is_for(session, key));
    let page = Page {
        session,
        sweeps,
        budget: status.budget,
        paused_until: status.paused_until.map(Moment::at),
        pager: Pager::cut(
            &mut keys,
            KEYS_PER_PAGE,
            PATH,
            &Params::default().with("page", typed.text("page")),
        ),
        keys: keys
            .into_iter()
            .map(|key| KeyRow::new(key, &names, account.now()))
            .collect(),
        stores: names.all(),
        typed,
        refusal,
    };
    with_status(
        page.refusal.status(),
        session.page(Section::SETTINGS, "Settings", page),
    )
}

pub(in crate::console) async fn show(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let page_only = Params::default().with("page", params.text("page"));
    draw(&site, &session, &page_only, Refusal::default()).await
}

fn grant_in(typed: &Params, now: Time) -> Result<Grant, Problem> {
    let grant = Grant {
        locations: typed.list("store")?.into_iter().collect(),
        admin: typed.has("access", "admin"),
        expires_at: typed
            .read("expires", |text| parse_expiry(text, now))?
            .flatten(),
        operator: false,
    };
    // A key with no locations reads the whole account, so neither slip may pass.
    let fault = match (typed.has("access", "stores"), grant.locations.is_empty()) {
        (true, true) => "no store is chosen: choose the stores that this key may read",
        (false, false) => "stores are chosen, so choose “Only some stores” too, or clear them",
        _ => return Ok(grant),
    };
    Err(InvalidInput(fault.into()).into())
}

pub(in crate::console) async fn create_key(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let created = async {
        let name: KeyName = typed.text("name").parse()?;
        let grant = grant_in(&typed, session.viewer().now())?;
        Ok((site.keyring.keys.create(&name, grant).await?, name))
    };
    let (key, name) = match created.await {
        Ok(created) => created,
        Err(problem) => return draw(&site, &session, &typed, Refusal::of(problem)?).await,
    };
    let page = Secret {
        title: &format!("The key {name}"),
        secret: &key,
        advice: "It signs in to this console, and a program can send it to the API as a bearer token.",
        back: PATH,
    };
    page.show(&session, Section::SETTINGS)
}

pub(in crate::console) async fn revoke_key(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Extension(Posted(form)): Extension<Posted>,
    Path(name): Path<String>,
) -> Drawn {
    let (keys, name) = (&site.keyring.keys, named("key", &name)?);
    let all = keys.list().await?;
    let key = all
        .iter()
        .find(|key| key.name == name && is_for(&session, key));
    // The page may be older than the key that has the name now.
    if let Some(created_at) = form.one::<Time>("created_at")?
        && key.is_none_or(|key| key.created_at != created_at)
    {
        return Outcome::RevokedAlready.show_at(PATH);
    }
    if key.is_none() && all.iter().any(|key| key.name == name) {
        return Err(KeyError::NotFound(name).into());
    }
    keys.revoke(&name).await?;
    site.keyring.forget().await;
    Outcome::Revoked.show_at(PATH)
}
