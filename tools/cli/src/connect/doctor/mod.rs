//! `doctor`: finds what is misconfigured or broken, and prints the fix for each. It changes nothing.
//!
//! Each check is a function that returns a [`Finding`]. A check that cannot run, for lack of a
//! permission for example, counts as failed, and the others still run. Last come the problems of
//! `status`, so `doctor` fails whenever that does.

mod concurrency;
mod finding;
mod stack;

use std::process::ExitCode;

use anyhow::{Result, bail};
use mirror_local::file::Extent;
use mirror_query::text::one_line;
use mirror_server::DataDir;
use reqwest::Url;

use self::finding::{Finding, failure, fine, report, warning};
use super::checks::{account_problem, vendor_accepts};
use super::credential::Credential;
use super::endpoint::{UrlArgs, handshake};
use crate::output::{exit_code, say};
use crate::target::{Place, Target, TargetArgs};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a check fails; warnings leave the status 0.")]
pub(crate) struct Args {
    #[command(flatten)]
    url: UrlArgs,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let place = args.target.place().await?;
    let mut passed = vec![match &place {
        Place::Local(dir) => report("database", database(dir)),
        Place::Deployed(stack) => stack::check(stack).await,
    }];
    let places = place.judged(args.target.account.is_some()).await?;
    for place in &places {
        if places.len() > 1 {
            say(format!("\nAccount {}", place.account()?))?;
        }
        let url = args.url.clone().of(place)?;
        passed.extend([
            report("signing secret", signing_secret(place).await),
            report("URL", endpoint(place, url.as_ref()).await),
            report("API key", api_key(place).await),
            report("account", account(place).await),
            health(place).await,
        ]);
    }
    Ok(exit_code(!passed.contains(&false)))
}

/// The variable from which a running `serve` took a credential that this process cannot see.
fn held_by_server(credential: Credential, place: &Place) -> Result<Option<String>> {
    match place {
        Place::Local(dir) => credential.variable_of_server(dir),
        Place::Deployed(_) => Ok(None),
    }
}

async fn signing_secret(place: &Place) -> Result<Finding> {
    let secret = Credential::SigningSecret;
    if let Some(variable) = held_by_server(secret, place)? {
        return fine(format!("`serve` takes it from {variable}"));
    }
    let problem = "not set, so every webhook is refused";
    match (secret.stored(place).await?, place) {
        (Some(_), _) => fine("set"),
        (None, Place::Deployed(_)) => failure(problem, format!("run {}", place.command("setup"))),
        (None, Place::Local(dir)) => {
            let fix = format!("run {}", place.command("secret set"));
            match dir.is_served() {
                true => failure(problem, fix),
                false => warning("not set here, and `serve` needs one", fix),
            }
        }
    }
}

async fn endpoint(place: &Place, url: Option<&Url>) -> Result<Finding> {
    let Some(url) = url else {
        let fix = format!("to receive webhooks, run {}", place.command("serve"));
        return warning("there is none, because `serve` is not running", fix);
    };
    let Some(secret) = Credential::SigningSecret.stored(place).await? else {
        let fix = match held_by_server(Credential::SigningSecret, place)? {
            Some(variable) => format!("set {variable} for this command too"),
            None => "set the signing secret first".into(),
        };
        return warning(format!("{url} was not tested"), fix);
    };
    handshake(url, &secret).await?;
    fine(format!("{url} answers the handshake"))
}

async fn api_key(place: &Place) -> Result<Finding> {
    let fix = format!("run {}", place.command("secret set --api-key"));
    match Credential::ApiKey.stored(place).await? {
        None if let Some(variable) = held_by_server(Credential::ApiKey, place)? => {
            fine(format!("`serve` takes it from {variable}"))
        }
        None => warning(
            "not set, so nothing is imported, confirmed or recovered",
            fix,
        ),
        Some(key) if vendor_accepts(place, &key).await? => fine("Listings API accepts it"),
        Some(_) => failure(
            "Listings API rejects it: it was revoked, or the account is unpaid",
            fix,
        ),
    }
}

async fn account(place: &Place) -> Result<Finding> {
    let problem = match Credential::ApiKey.stored(place).await? {
        None => return fine("not checked without an API key"),
        Some(key) => account_problem(place, &key).await?,
    };
    let mirror = Target::at(place.clone()).await?.mirror;
    match problem.or(mirror.webhook_problem().await?) {
        Some(problem) => bail!(problem),
        None => fine("the key, the records and the webhooks are one account's"),
    }
}

fn database(dir: &DataDir) -> Result<Finding> {
    match dir.damage(Extent::EveryPage)? {
        Some(damage) => bail!(damage),
        None => fine("every page can be read"),
    }
}

/// Prints the problems of `status`, and returns whether there is none.
async fn health(place: &Place) -> bool {
    let checkup = async { Target::at(place.clone()).await?.checkup().await };
    let problems = match checkup.await {
        Ok(checkup) => checkup.problems,
        Err(error) => return report("health", Err(error)),
    };
    for problem in &problems {
        report("health", Err(anyhow::anyhow!(one_line(&problem.text))));
    }
    problems.is_empty() && report("health", fine("`status` finds no problem"))
}
