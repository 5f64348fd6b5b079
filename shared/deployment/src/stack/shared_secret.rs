//! Edits a secret that holds a value for each further account of a stack.
//!
//! The new version becomes the current one only if the version that was read still is. So two
//! commands at once cannot undo each other.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use mirror_model::Account;

const ATTEMPTS: u32 = 5;
const CURRENT: &str = "AWSCURRENT";
const DRAFT: &str = "DRAFT";

/// Sets one account's value, or removes it. The secret is created when it is first needed.
pub(super) async fn set(
    client: &Client,
    name: &str,
    account: &Account,
    value: Option<&str>,
) -> Result<()> {
    for _ in 0..ATTEMPTS {
        if try_to_set(client, name, &account.to_string(), value).await? {
            return Ok(());
        }
    }
    bail!("the secret {name} kept changing while it was being written: try again")
}

/// Returns false if someone else wrote first.
async fn try_to_set(client: &Client, name: &str, label: &str, value: Option<&str>) -> Result<bool> {
    let stored = match client.get_secret_value().secret_id(name).send().await {
        Err(error) if error.code() == Some("ResourceNotFoundException") => None,
        Err(error)
            if error
                .as_service_error()
                .is_some_and(mirror_aws::awaits_deletion) =>
        {
            if value.is_none() {
                return Ok(true);
            }
            bail!(
                "the secret {name} awaits deletion, and holds its name until then: run `aws secretsmanager restore-secret --secret-id {name}` and `aws secretsmanager delete-secret --secret-id {name} --force-delete-without-recovery`, and then try again"
            )
        }
        stored => Some(stored?),
    };
    let text = stored.as_ref().and_then(|stored| stored.secret_string());
    let mut values: BTreeMap<String, String> = serde_json::from_str(text.unwrap_or("{}"))
        .ok()
        .with_context(|| format!("the secret {name} is not a JSON object of texts by label"))?;
    let earlier = match value {
        Some(value) => values.insert(label.to_owned(), value.to_owned()),
        None => values.remove(label),
    };
    if earlier.as_deref() == value {
        return Ok(true);
    }
    let text = serde_json::json!(values).to_string();

    let Some(stored) = stored else {
        let create = client.create_secret().name(name).secret_string(text);
        let create = create.description("By account label. Only `listings-mirror` should edit it.");
        return match create.send().await {
            Err(error) if error.code() == Some("ResourceExistsException") => Ok(false),
            created => Ok(created.map(|_| true)?),
        };
    };
    let put = client
        .put_secret_value()
        .secret_id(name)
        .secret_string(text);
    let draft = put.version_stages(DRAFT).send().await?;
    let promote = (client.update_secret_version_stage().secret_id(name))
        .version_stage(CURRENT)
        .set_remove_from_version_id(stored.version_id)
        .set_move_to_version_id(draft.version_id);
    match promote.send().await {
        Err(error) if error.code() == Some("InvalidParameterException") => Ok(false),
        promoted => Ok(promoted.map(|_| true)?),
    }
}
