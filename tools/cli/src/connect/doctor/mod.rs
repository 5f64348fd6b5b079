//! `doctor`: finds what is misconfigured or broken, and prints the fix for each. It changes no record.
//!
//! Each check is a function that returns a [`Finding`]. A check that cannot run, for lack of a
//! permission for example, counts as failed, and the others still run. Last come the problems of
//! `status`, so `doctor` fails whenever that does.

mod concurrency;
mod deep;
mod finding;
mod stack;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use mirror_deployment::{Config, Credential};
use mirror_local::file::Extent;
use mirror_query::text::one_line;
use mirror_server::DataDir;
use reqwest::Url;

use self::deep::Examination;
use self::finding::{Finding, failure, fine, report, warning};
use super::credential::in_use;
use super::endpoint::{UrlArgs, handshake};
use crate::commands::status::checkup;
use crate::output::{exit_code, say};
use crate::target::{Target, TargetArgs};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a check fails; warnings leave the status 0.")]
pub(crate) struct Args {
    /// Also follow a probe through every stage, and try each of the vendor's routes with at most 60 calls
    #[arg(long)]
    deep: bool,

    /// With --deep: how long the probe may take over each stage
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "deep")]
    patience: u16,

    /// With --deep: json prints only what --deep finds, with no secret, name or text, for a bug report
    #[arg(long, value_parser = ["json"], ignore_case = true, requires = "deep")]
    format: Option<String>,

    #[command(flatten)]
    url: UrlArgs,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let mut passed = args.format.is_some() || check_setup(&args).await?;
    if args.deep {
        let target = args.target.find().await?;
        let (url, patience) = (
            args.url.of(&target)?,
            Duration::from_secs(args.patience.into()),
        );
        let examination = Examination::make(&target, url.as_ref(), patience).await?;
        match args.format {
            Some(_) => say(format!("{:#}", examination.to_json()))?,
            None => examination.print(),
        }
        passed &= examination.has_passed();
    }
    Ok(exit_code(passed))
}

async fn check_setup(args: &Args) -> Result<bool> {
    // With the words of the command that stores a first signing secret there.
    let (target, mut passed, set_up) = match &args.target.mirror.data_dir {
        Some(path) => {
            let dir = DataDir::open(path, Config::load()?)?;
            let passed = report("database", database(&dir));
            (Target::in_directory(&dir).await?, passed, "secret set")
        }
        None => {
            let stack = args.target.mirror.stack().await?;
            let target = Target::on_stack(&stack)?;
            let passed = stack::check(&stack, &target).await;
            (target, passed, "setup")
        }
    };
    let label = args.target.account.as_ref();
    let targets = target.choose(label).await?.judged(label.is_some()).await?;
    for target in &targets {
        if targets.len() > 1 {
            say(format!("\nAccount {}", target.label))?;
        }
        if checkup(target).await.is_ok_and(|it| it.intake.is_vacant) {
            report(
                "account",
                fine("it is not in use, and the others are served"),
            );
            passed &= health(target).await;
            continue;
        }
        let url = args.url.of(target)?;
        passed &= report("signing secret", signing_secret(target, set_up).await);
        passed &= report("URL", endpoint(target, url.as_ref()).await);
        passed &= report("API key", api_key(target).await);
        passed &= report("account", account(target).await);
        passed &= health(target).await;
    }
    Ok(passed)
}

/// The variable from which a running `serve` took a credential that this process cannot see.
fn held_by_server(target: &Target, credential: Credential) -> Result<Option<String>> {
    (target.deployment.secrets()).variable_of_server(&target.label, credential)
}

async fn signing_secret(target: &Target, set_up: &str) -> Result<Finding> {
    if let Some(variable) = held_by_server(target, Credential::SigningSecret)? {
        return fine(format!("`serve` takes it from {variable}"));
    }
    if in_use(target, Credential::SigningSecret).await?.is_some() {
        return fine("set");
    }
    let fix = format!("run {}", target.command(set_up));
    if target.deployment.host().is_running() {
        return failure("not set, so every webhook is refused", fix);
    }
    warning("not set here, and `serve` needs one", fix)
}

async fn endpoint(target: &Target, url: Option<&Url>) -> Result<Finding> {
    let Some(url) = url else {
        let fix = format!("to receive webhooks, run {}", target.serve_command());
        return warning("there is none, because `serve` is not running", fix);
    };
    let Some(secret) = in_use(target, Credential::SigningSecret).await? else {
        let fix = match held_by_server(target, Credential::SigningSecret)? {
            Some(variable) => format!("set {variable} for this command too"),
            None => "set the signing secret first".into(),
        };
        return warning(format!("{url} was not tested"), fix);
    };
    handshake(url, &secret).await?;
    fine(format!("{url} answers the handshake"))
}

async fn api_key(target: &Target) -> Result<Finding> {
    let fix = format!("run {}", target.command("secret set --api-key"));
    match in_use(target, Credential::ApiKey).await? {
        None if let Some(variable) = held_by_server(target, Credential::ApiKey)? => {
            fine(format!("`serve` takes it from {variable}"))
        }
        None => warning(
            "not set, so nothing is imported, confirmed or recovered",
            fix,
        ),
        Some(key) if target.deployment.vendor_accepts(&key).await? => {
            fine("Listings API accepts it")
        }
        Some(_) => failure(
            "Listings API rejects it: it was revoked, or the account is unpaid",
            fix,
        ),
    }
}

async fn account(target: &Target) -> Result<Finding> {
    let Some(key) = in_use(target, Credential::ApiKey).await? else {
        return fine("not checked without an API key");
    };
    target.deployment.identify_key(&target.label, &key).await?;
    let account = target.open().await?;
    match account.mirror().webhook_problem().await? {
        Some(problem) => bail!(problem.text(account.further_label())),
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
async fn health(target: &Target) -> bool {
    let problems = match checkup(target).await {
        Ok(checkup) => checkup.status.problems,
        Err(error) => return report("health", Err(error)),
    };
    for problem in &problems {
        report("health", Err(anyhow!(one_line(problem))));
    }
    problems.is_empty() && report("health", fine("`status` finds no problem"))
}
