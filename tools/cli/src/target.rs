//! The flags that say which mirror a command works on, and which of its accounts.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use mirror_deployment::stack::Stack;
use mirror_deployment::{AWAITS_RESTORE, Config, Deployment, OpenAccount};
use mirror_model::Account;
use mirror_server::DataDir;

use crate::output::note;
use crate::stack;

/// How many accounts a command reads side by side.
pub(crate) const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub(crate) struct TargetArgs {
    #[command(flatten)]
    pub mirror: MirrorArgs,

    /// One of its accounts [default: the first]
    #[arg(long, value_name = "LABEL", help_heading = "Which mirror")]
    pub account: Option<Account>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Which mirror")]
pub(crate) struct MirrorArgs {
    /// A local mirror, whether or not `serve` is running
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// A deployed stack
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
}

// For a command that can cover every account.
#[derive(clap::Args)]
pub(crate) struct AllAccountsArgs {
    /// Every account that is served
    #[arg(long, conflicts_with = "account", help_heading = "Which mirror")]
    pub all_accounts: bool,
}

/// A mirror, and the account that a command is about. Nothing has been read from its tables.
#[derive(Clone)]
pub(crate) struct Target {
    pub deployment: Deployment,
    pub label: Account,
}

impl MirrorArgs {
    pub(crate) async fn find(&self) -> Result<Target> {
        match &self.data_dir {
            Some(path) => Target::in_directory(&DataDir::open(path, Config::load()?)?).await,
            None => Target::on_stack(&self.stack().await?),
        }
    }

    /// Creates the directory if need be, for what may be set up before `serve` is first started.
    pub(crate) async fn find_or_create(&self) -> Result<Target> {
        match &self.data_dir {
            Some(path) => {
                Target::in_directory(&DataDir::create(path, Config::load()?).await?).await
            }
            None => self.find().await,
        }
    }

    pub(crate) async fn stack(&self) -> Result<Stack> {
        stack::find(self.stack.as_deref().unwrap_or_default()).await
    }
}

impl TargetArgs {
    pub(crate) async fn find(&self) -> Result<Target> {
        self.mirror
            .find()
            .await?
            .choose(self.account.as_ref())
            .await
    }

    pub(crate) async fn open(&self) -> Result<OpenAccount> {
        self.find().await?.open().await
    }
}

impl AllAccountsArgs {
    /// The first account comes first.
    pub(crate) async fn open(&self, target: &TargetArgs) -> Result<Vec<OpenAccount>> {
        let target = target.find().await?;
        if !self.all_accounts {
            return Ok(vec![target.open().await?]);
        }
        let opened = stream::iter(target.every_account().await?).map(async |it| it.open().await);
        opened.buffered(AT_ONCE).try_collect().await
    }
}

impl Target {
    pub(crate) async fn in_directory(dir: &DataDir) -> Result<Self> {
        Ok(Self {
            deployment: dir.deployment().await?,
            label: dir.account.clone(),
        })
    }

    pub(crate) fn on_stack(stack: &Stack) -> Result<Self> {
        let deployment = Deployment::on_stack(stack, Config::load()?)?;
        let label = deployment.first().clone();
        Ok(Self { deployment, label })
    }

    /// The same mirror, for an account that need not exist yet.
    pub(crate) fn of_account(&self, label: &Account) -> Self {
        Self {
            deployment: self.deployment.clone(),
            label: label.clone(),
        }
    }

    /// The account that `--account` names, if it is given. A removed one's data can still be read.
    pub(crate) async fn choose(self, label: Option<&Account>) -> Result<Self> {
        let Some(label) = label else {
            return Ok(self);
        };
        self.deployment.member(label).await?;
        Ok(self.of_account(label))
    }

    pub(crate) async fn open(&self) -> Result<OpenAccount> {
        ensure!(!self.deployment.awaits_restore().await?, "{AWAITS_RESTORE}");
        Ok(self.deployment.open(&self.label).await?)
    }

    pub(crate) fn is_first(&self) -> bool {
        self.label == *self.deployment.first()
    }

    /// A command line for this account, to show to the user.
    pub(crate) fn command(&self, words: &str) -> String {
        self.deployment.command(&self.label, words)
    }

    /// `serve` covers every account, and so names none.
    pub(crate) fn serve_command(&self) -> String {
        self.deployment.command(self.deployment.first(), "serve")
    }

    /// The accounts that are served, from the first on.
    pub(crate) async fn every_account(&self) -> Result<Vec<Self>> {
        let served = self.deployment.served().await?;
        Ok(served.iter().map(|label| self.of_account(label)).collect())
    }

    /// The accounts whose health is meant: the one that is named, or else all that are served.
    pub(crate) async fn judged(self, is_named: bool) -> Result<Vec<Self>> {
        if is_named || !self.is_first() {
            return Ok(vec![self]);
        }
        match self.every_account().await {
            Err(error) if self.deployment.host().may_deny_access() => {
                let cause = mirror_aws::describe(&*error);
                note(format!(
                    "warning: further accounts were not checked: {cause}"
                ));
                Ok(vec![self])
            }
            all => all,
        }
    }
}
