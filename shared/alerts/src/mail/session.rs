//! One conversation with an SMTP server.
//!
//! The server answers each recipient separately, so one that it will not take costs the others
//! nothing.

use lettre::Address;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailParameter};

use super::error::{MailError, Stage};
use super::smtp_url::{Encryption, SmtpUrl};

/// A recipient that has not got the message, and why.
pub type Unreached = (Address, MailError);

pub(super) struct Session(AsyncSmtpConnection);

impl Session {
    pub(super) async fn open(server: &SmtpUrl, from: &Address) -> Result<Self, MailError> {
        // Google's relay refuses a greeting that has an address in place of a name.
        let greeting = ClientId::Domain(from.domain().to_owned());
        let failed = |error| MailError::at(Stage::Greeting, &error);
        let tls = || TlsParameters::new(server.host().to_owned()).map_err(failed);
        let wrapper = (server.encryption == Encryption::Wrapper).then(tls);
        let mut connection = AsyncSmtpConnection::connect_tokio1(
            server.socket(),
            None,
            &greeting,
            wrapper.transpose()?,
            None,
        )
        .await
        .map_err(failed)?;

        match (server.encryption, connection.can_starttls()) {
            (Encryption::Required | Encryption::Opportunistic, true) => {
                let upgraded = connection.starttls(tls()?, &greeting).await;
                upgraded.map_err(failed)?;
            }
            (Encryption::Required, false) => return Err(MailError::OffersNoTls),
            _ => {}
        }
        if let Some(credentials) = server.credentials() {
            let offered = connection
                .server_info()
                .get_auth_mechanism(DEFAULT_MECHANISMS);
            match offered {
                None if connection.can_starttls() => return Err(MailError::DemandsTls),
                None => return Err(MailError::OffersNoLogin),
                Some(_) => connection.auth(DEFAULT_MECHANISMS, &credentials).await,
            }
            .map_err(|error| MailError::at(Stage::Login, &error))?;
        }
        Ok(Self(connection))
    }

    /// Returns the recipients that were passed over. If that is all of them, nothing was sent.
    pub(super) async fn send(
        &mut self,
        from: &Address,
        to: &[Address],
        message: &[u8],
    ) -> Result<Vec<Unreached>, MailError> {
        let connection = &mut self.0;
        let is_international = |address: &Address| !address.to_string().is_ascii();
        let mut options = Vec::new();
        if to.iter().chain([from]).any(is_international)
            && connection
                .server_info()
                .supports_feature(Extension::SmtpUtfEight)
        {
            options.push(MailParameter::SmtpUtfEight);
        }
        let begun = connection.command(Mail::new(Some(from.clone()), options));
        (begun.await).map_err(|error| MailError::at(Stage::Sender, &error))?;

        let mut unreached = Vec::new();
        for address in to {
            let answer = connection.command(Rcpt::new(address.clone(), Vec::new()));
            match answer.await {
                Ok(_) => {}
                Err(error) if error.status().is_some() => {
                    unreached.push((address.clone(), MailError::at(Stage::Recipient, &error)));
                }
                Err(error) => return Err(MailError::at(Stage::Recipient, &error)),
            }
        }
        if unreached.len() < to.len() {
            let failed = |error| MailError::at(Stage::Content, &error);
            connection.command(Data).await.map_err(failed)?;
            connection.message(message).await.map_err(failed)?;
        }
        Ok(unreached)
    }

    pub(super) async fn close(mut self) {
        self.0.abort().await;
    }
}
