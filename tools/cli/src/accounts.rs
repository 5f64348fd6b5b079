//! Which of a mirror's accounts a command is about.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::Account;
use mirror_pipeline::{AccountError, Member, Registry};

use crate::output::note;
use crate::stack::Stack;
use crate::target::{Place, Target, TargetArgs};

/// How many accounts a command reads side by side.
pub(crate) const AT_ONCE: usize = 8;

// For a command that can cover every account.
#[derive(clap::Args)]
pub(crate) struct AllAccountsArgs {
    /// Every account that is served
    #[arg(long, conflicts_with = "account", help_heading = "Which mirror")]
    pub all_accounts: bool,
}

impl AllAccountsArgs {
    /// The first account comes first.
    pub(crate) async fn open(&self, target: &TargetArgs) -> Result<Vec<Target>> {
        let place = target.place().await?;
        let places = match self.all_accounts {
            true => place.every_account().await?,
            false => vec![place],
        };
        let opened = stream::iter(places).map(Target::at);
        opened.buffered(AT_ONCE).try_collect().await
    }
}

impl Place {
    pub(crate) fn is_further(&self) -> bool {
        match self {
            Self::Local(dir) => dir.is_further(),
            Self::Deployed(stack) => stack.further.is_some(),
        }
    }

    pub(crate) fn account(&self) -> Result<Account> {
        match self {
            Self::Local(dir) => Ok(dir.account.clone()),
            Self::Deployed(stack) => stack.account(),
        }
    }

    pub(crate) fn of_first_account(&self) -> Self {
        match self {
            Self::Local(dir) => Self::Local(dir.of_first_account()),
            Self::Deployed(stack) => Self::of_stack_account(stack, None),
        }
    }

    /// The same mirror, for an account that need not exist yet.
    pub(crate) fn of_account(&self, account: &Account) -> Result<Self> {
        Ok(match self {
            Self::Local(dir) => Self::Local(dir.of_account(account)),
            Self::Deployed(stack) => {
                let is_further = *account != stack.first_account()?;
                Self::of_stack_account(stack, is_further.then(|| account.clone()))
            }
        })
    }

    fn of_stack_account(stack: &Stack, further: Option<Account>) -> Self {
        let mut stack = stack.clone();
        stack.further = further;
        Self::Deployed(Arc::new(stack))
    }

    /// The account that `--account` names, if it is given. A removed one's data can still be read.
    pub(crate) async fn choose(self, account: Option<&Account>) -> Result<Self> {
        let Some(account) = account else {
            return Ok(self);
        };
        let place = self.of_account(account)?;
        place.member().await?;
        Ok(place)
    }

    /// Its entry in the registry. `None` for the first account.
    pub(crate) async fn member(&self) -> Result<Option<Member>> {
        if !self.is_further() {
            return Ok(None);
        }
        let account = self.account()?;
        let member = self
            .registry()
            .await?
            .get(&account)
            .await
            .context(NEEDS_QUERY)?;
        Ok(Some(member.ok_or(AccountError::NotFound(account))?))
    }

    pub(crate) async fn ensure_served(&self) -> Result<()> {
        let account = self.account()?;
        ensure!(
            self.member().await?.is_none_or(|member| member.is_active()),
            "the account {account} has been removed: {} brings it back",
            self.of_first_account()
                .command(&format!("account add {account}"))
        );
        Ok(())
    }

    pub(crate) async fn registry(&self) -> Result<Registry> {
        match self {
            Self::Local(dir) => dir.registry().await,
            Self::Deployed(stack) => {
                // Only a stack that can serve further accounts has this output.
                stack.output("SigningSecretsName")?;
                let (table, first) = (stack.output("ConfigTable")?, stack.first_account()?);
                Ok(stack.store()?.1.registry(table, &first))
            }
        }
    }

    /// The further accounts, removed ones included. A stack that predates them has none.
    pub(crate) async fn members(&self) -> Result<Vec<Member>> {
        if let Self::Deployed(stack) = self
            && stack.optional_output("SigningSecretsName").is_none()
        {
            return Ok(Vec::new());
        }
        self.registry().await?.all().await.context(NEEDS_QUERY)
    }

    /// The accounts whose health is meant: the one that is named, or else all that are served.
    pub(crate) async fn judged(self, is_named: bool) -> Result<Vec<Self>> {
        if is_named || self.is_further() {
            return Ok(vec![self]);
        }
        match (self.every_account().await, &self) {
            // Whoever monitors a stack may have no access to the config table.
            (Err(error), Self::Deployed(_)) => {
                note(format!(
                    "warning: further accounts were not checked: {}",
                    mirror_aws::describe(&*error)
                ));
                Ok(vec![self])
            }
            (all, _) => all,
        }
    }

    /// The first account, and then each further one that is served.
    pub(crate) async fn every_account(&self) -> Result<Vec<Self>> {
        let mut places = vec![self.of_first_account()];
        for member in self.members().await?.iter().filter(|it| it.is_active()) {
            places.push(self.of_account(&member.account)?);
        }
        Ok(places)
    }
}

const NEEDS_QUERY: &str =
    "could not read the list of accounts (on a stack, needs dynamodb:Query on the config table)";
