//! Who is signed in. That is all that the cookie says: a page's address says which account is open.
//!
//! The cookie is a sealed ticket that holds the key itself, which is checked on every request. So a
//! session dies with its key, and someone who can read the `config` table still cannot make one.
//! Before the ticket comes the label of the key's own account, if that is not the first, which says
//! whose seal opens it.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use cookie::{Cookie, SameSite};
use mirror_model::{Account, DAY, Time};
use mirror_pipeline::StoreResult;
use mirror_pipeline::feed::MirrorId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::invitation::Invitation;
use super::proxy::prefix_in;
use crate::accounts::{Accounts, Opened};
use crate::keyring::Recognized;
use crate::keys::{account_in_key, random_hex};
use crate::params::header_text;
use crate::seal::Seal;
use crate::sign_outs::Beginning;
use crate::site::Site;

const PURPOSE: &str = "session";
const SESSION_LASTS: Duration = DAY.saturating_mul(14);

#[derive(Serialize, Deserialize)]
struct Ticket {
    /// Unset for whoever came by the invitation.
    key: Option<String>,
    form_token: String,
    expires_at: Time,
    #[serde(default)]
    beginning: Beginning,
    /// Set if the invitation is to a further account alone, which can be purged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    life: Option<MirrorId>,
}

impl Ticket {
    fn new(site: &Site, beginning: Beginning) -> Self {
        Self {
            key: None,
            form_token: random_hex(),
            expires_at: site.keyring.keys.now() + SESSION_LASTS,
            beginning,
            life: None,
        }
    }

    fn sealed(&self, seal: &Seal) -> String {
        seal.close(PURPOSE, &serde_json::json!(self).to_string())
    }

    fn session_id(&self) -> String {
        hex::encode(&Sha256::digest(&self.form_token)[..8])
    }
}

pub(super) enum Holder {
    Key(Box<Recognized>),
    Invited(Arc<Invitation>),
}

pub(super) struct SignedIn {
    /// The account that they belong to.
    pub(super) home: Opened,
    pub(super) holder: Holder,
    ticket: Ticket,
}

impl SignedIn {
    /// `None` if there is no cookie, or it no longer counts. It goes by copies that may be a few
    /// seconds old, so [`Self::confirm`] has the last word.
    pub(super) async fn of(accounts: &Accounts, headers: &HeaderMap) -> StoreResult<Option<Self>> {
        let Some((account, sealed)) = cookie_in(headers) else {
            return Ok(None);
        };
        let home = accounts.named_or_first(account).await?;
        let invitation = home.site.invitation.as_ref();
        let text = match invitation.and_then(|it| it.seal.open(PURPOSE, &sealed)) {
            Some(text) => Some(text),
            None => home.site.keyring.unseal(PURPOSE, &sealed).await?,
        };
        let Some(ticket) = text.and_then(|text| serde_json::from_str::<Ticket>(&text).ok()) else {
            return Ok(None);
        };
        let holder = match (&ticket.key, invitation) {
            (Some(_), _) => holder_of_key(&home.site, &ticket).await?,
            // Whoever can read `config` could seal a ticket that has no key with the account's seal.
            (None, Some(it)) if it.seal.open(PURPOSE, &sealed).is_some() => {
                holder_of_invitation(&home.site, &ticket, it).await?
            }
            (None, _) => None,
        };
        Ok(holder.map(|holder| Self {
            home,
            holder,
            ticket,
        }))
    }

    /// Whether the session still counts, and its account has not been purged.
    pub(super) async fn confirm(&self) -> StoreResult<bool> {
        let (site, ticket) = (&self.home.site, &self.ticket);
        match &self.holder {
            Holder::Key(key) => {
                Ok(holder_of_key(site, ticket).await?.is_some()
                    && site.keyring.confirm(key).await?)
            }
            Holder::Invited(it) => Ok(holder_of_invitation(site, ticket, it).await?.is_some()
                && (ticket.life.is_none() || ticket.life == site.life().await?)),
        }
    }

    pub(super) fn form_token(&self) -> &str {
        &self.ticket.form_token
    }

    /// Ends the session for every copy of its cookie.
    pub(super) async fn end(&self) -> StoreResult<()> {
        match &self.holder {
            Holder::Invited(invitation) => invitation.end_session(),
            Holder::Key(key) => {
                let (keyring, id) = (&self.home.site.keyring, self.ticket.session_id());
                if keyring.confirm(key).await? {
                    keyring.keys.end_session(&key.hash, &id).await?;
                    keyring.forget().await;
                }
            }
        }
        Ok(())
    }
}

async fn holder_of_key(site: &Site, ticket: &Ticket) -> StoreResult<Option<Holder>> {
    if ticket.expires_at <= site.keyring.keys.now() {
        return Ok(None);
    }
    let (key, id) = (ticket.key.as_deref(), ticket.session_id());
    let keyring = &site.keyring;
    let recognized = keyring.recognize_session(key.unwrap_or_default(), &id, &ticket.beginning);
    Ok(recognized.await?.map(|key| Holder::Key(Box::new(key))))
}

async fn holder_of_invitation(
    site: &Site,
    ticket: &Ticket,
    invitation: &Arc<Invitation>,
) -> StoreResult<Option<Holder>> {
    let counts = !invitation.has_ended()
        && site.keyring.keys.now() < ticket.expires_at
        && site.keyring.era().await? == ticket.beginning.era;
    Ok(counts.then(|| Holder::Invited(invitation.clone())))
}

/// The `Set-Cookie` value that starts a key's session.
pub(super) fn cookie_for_key(
    request: &HeaderMap,
    site: &Site,
    key: &str,
    recognized: &Recognized,
) -> String {
    let ticket = Ticket {
        key: Some(key.to_owned()),
        ..Ticket::new(site, recognized.beginning.clone())
    };
    let sealed = ticket.sealed(&recognized.seal);
    let value = match account_in_key(key) {
        Some(account) => format!("{account}.{sealed}"),
        None => sealed,
    };
    set_cookie(request, value, SESSION_LASTS)
}

/// The same for the site's invitation. `None` unless `token` redeems it.
pub(super) async fn cookie_for_invitation(
    request: &HeaderMap,
    site: &Site,
    token: &str,
) -> StoreResult<Option<String>> {
    let Some(invitation) = site.invitation.as_ref().filter(|_| !token.is_empty()) else {
        return Ok(None);
    };
    // These reads come first, so that a failure does not use the link up.
    let beginning = Beginning {
        era: site.keyring.era().await?,
        ..Beginning::default()
    };
    let ticket = Ticket {
        life: site.life().await?,
        ..Ticket::new(site, beginning)
    };
    let cookie = || set_cookie(request, ticket.sealed(&invitation.seal), SESSION_LASTS);
    Ok(invitation.redeem(token).then(cookie))
}

/// The `Set-Cookie` value that removes the cookie.
pub(super) fn no_cookie(request: &HeaderMap) -> String {
    set_cookie(request, String::new(), Duration::ZERO)
}

fn set_cookie(request: &HeaderMap, value: String, life: Duration) -> String {
    // TLS ends before this server, at a Function URL or a proxy.
    let is_https = header_text(request, "x-forwarded-proto").starts_with("https")
        || header_text(request, "origin").starts_with("https://");
    let prefix = prefix_in(request);
    let cookie = Cookie::build((cookie_name(request), value))
        .path(if prefix.is_empty() { "/" } else { &prefix })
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
    // Another application on the host may have set a cookie that is not ASCII.
    let lines = lines
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    let cookie = cookies.find(|cookie| cookie.name() == name)?;
    let (label, sealed) = cookie
        .value()
        .split_once('.')
        .unwrap_or(("", cookie.value()));
    Some((label.parse().ok(), sealed.to_owned()))
}
