//! Finds out whether an API key or a signing secret is the right one, before it is stored.

use anyhow::{Context, Result, anyhow, bail, ensure};
use mirror_model::{Account, ApiError};
use mirror_pipeline::KeyRefusal;
use secrecy::{ExposeSecret, SecretString};

use super::credential::Credential;
use crate::target::{Place, Target};

impl Credential {
    /// Stores a new value. One that is plainly wrong is refused, because the old one may still work.
    pub(crate) async fn replace(self, place: &Place, value: &SecretString) -> Result<()> {
        place.ensure_served().await?;
        if let Place::Local(dir) = place
            && let Some(variable) = self.variable_of_server(dir)?
        {
            let fix = match variable.ends_with("_FILE") {
                true => "write the new one to that file, which needs no restart",
                false => "change it there and restart `serve`, or start it without the variable",
            };
            bail!(
                "the {self} was not stored, because the running `serve` takes it from {variable}: {fix}"
            );
        }
        match self {
            Self::ApiKey => drop(check_key(place, value).await?),
            Self::SigningSecret => {
                check_secret(place, value, Self::ApiKey.stored(place).await?.as_ref()).await?;
            }
        }
        self.store(place, value).await
    }
}

pub(crate) async fn check_secret(
    place: &Place,
    secret: &SecretString,
    key: Option<&SecretString>,
) -> Result<()> {
    ensure!(
        key.is_none_or(|key| key.expose_secret() != secret.expose_secret()),
        "that is the API key, so it was not stored: the signing secret is generated on the \
         Webhooks page of the vendor's dashboard"
    );
    // The vendor makes a secret for each account, so one that is here already is left over in the shell.
    for other in other_accounts(place).await? {
        let is_its = match &other {
            Place::Local(dir) => dir.signing_secret()?.is_known_as(secret),
            Place::Deployed(_) => {
                let its = Credential::SigningSecret.stored(&other).await?;
                its.is_some_and(|its| its.expose_secret() == secret.expose_secret())
            }
        };
        ensure!(
            !is_its,
            "that is the signing secret of the account {}, so it was not stored. \
             Give this account's own, and check that LISTINGSAPI_WEBHOOK_SECRET is not left over",
            other.account()?
        );
    }
    Ok(())
}

async fn other_accounts(place: &Place) -> Result<Vec<Place>> {
    let mut others = match place.every_account().await {
        // A policy that was written for an earlier release does not allow this.
        Err(_) if !place.is_further() => Vec::new(),
        others => others?,
    };
    others.retain(|other| other.account().ok() != place.account().ok());
    Ok(others)
}

/// Fails unless the key is fit to be this account's. Returns the vendor's id for the account.
pub(crate) async fn check_key(place: &Place, key: &SecretString) -> Result<Option<String>> {
    let accepted = vendor_accepts(place, key).await;
    ensure!(
        accepted.context("the API key was not stored")?,
        "Listings API rejects this API key, so it was not stored: copy it again from the vendor's \
         dashboard, and check that the account is paid up"
    );
    let vendor_account = identify(place, key).await?;
    let vendor_account =
        vendor_account.map_err(|problem| anyhow!("the API key was not stored: {problem}"))?;
    if let Some(holder) = other_holder(place, key, vendor_account.as_deref()).await? {
        bail!(
            "the API key was not stored: its vendor account is here already, as {holder}. \
             Give this account's own key, and check that LISTINGSAPI_KEY is not left over"
        );
    }
    Ok(vendor_account)
}

/// The mirror's other account that has this key, or the same vendor account.
async fn other_holder(
    place: &Place,
    key: &SecretString,
    vendor_account: Option<&str>,
) -> Result<Option<Account>> {
    for other in other_accounts(place).await? {
        let mut pinned = Target::at(other.clone())
            .await?
            .mirror
            .pinned_account()
            .await?;
        // One that has not been read yet is known only by its key.
        if pinned.is_none()
            && let Some(its_key) = Credential::ApiKey.kept(&other).await?
        {
            if its_key.expose_secret() == key.expose_secret() {
                return other.account().map(Some);
            }
            pinned = identify(&other, &its_key)
                .await
                .ok()
                .and_then(Result::ok)
                .flatten();
        }
        if pinned.is_some() && pinned.as_deref() == vendor_account {
            return other.account().map(Some);
        }
    }
    Ok(None)
}

/// Whether the vendor accepts an API key. Finding out costs one REST call.
pub(crate) async fn vendor_accepts(place: &Place, key: &SecretString) -> Result<bool> {
    let base_url = vendor_url(place)?;
    match mirror_vendor::check_key(&base_url, key.clone()).await {
        Ok(()) => Ok(true),
        Err(ApiError::KeyRejected) => Ok(false),
        Err(error) => Err(anyhow!(error).context(format!(
            "could not check the API key with {base_url}; try again in a minute"
        ))),
    }
}

/// If a key is not that of the account which is mirrored, says so and names the fix.
pub(crate) async fn account_problem(place: &Place, key: &SecretString) -> Result<Option<String>> {
    Ok(identify(place, key).await?.err())
}

/// The vendor's id for the key's account, or else why that is not the one which is mirrored.
async fn identify(place: &Place, key: &SecretString) -> Result<Result<Option<String>, String>> {
    let vendor = vendor(place, key)?;
    let unchecked = "could not check whose account the API key is (needs to read the three tables)";
    let target = Target::at(place.clone()).await.context(unchecked)?;
    match target.mirror.identify_key(&vendor).await {
        Ok(vendor_account) => Ok(Ok(vendor_account)),
        Err(KeyRefusal::NotThisAccount(problem)) => Ok(Err(problem)),
        Err(error) => Err(anyhow!(error).context(unchecked)),
    }
}

pub(crate) fn vendor(place: &Place, key: &SecretString) -> Result<mirror_vendor::Client> {
    Ok(mirror_vendor::Client::new(
        &vendor_url(place)?,
        key.clone(),
    )?)
}

fn vendor_url(place: &Place) -> Result<String> {
    match (mirror_aws::variable("LISTINGSAPI_BASE_URL"), place) {
        (None, Place::Deployed(stack)) => Ok(stack.output("VendorBaseUrl")?.to_owned()),
        _ => Ok(mirror_vendor::base_url_from_env()),
    }
}
