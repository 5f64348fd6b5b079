//! TLS, with the meanings that libpq gives to `sslmode` and `sslrootcert`.
//!
//! rustls on its own checks both who issued a certificate and whom it names. libpq checks the
//! issuer only if it has a root certificate, and the name only for `verify-full`.

use std::fmt;
use std::path::Path;

use std::sync::Arc;

use mirror_model::InvalidInput;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use serde::{Deserialize, Serialize};
use tokio_postgres_rustls::MakeRustlsConnect;

/// From the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub(super) enum TlsMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// The PEM text of the files that a URL names. A destination keeps them, since its relay may run
/// where the files are not.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TlsFiles {
    pub(super) root: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl fmt::Debug for TlsFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

impl TlsFiles {
    /// Their size together, in bytes.
    pub fn len(&self) -> usize {
        let texts = [&self.root, &self.certificate, &self.key];
        texts.into_iter().flatten().map(String::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Refuses files with which no connection could be made.
    pub(super) fn check(&self, mode: TlsMode) -> Result<(), InvalidInput> {
        connector(mode, self).map(drop)
    }
}

pub(super) fn read_pem(parameter: &str, path: &Path) -> Result<String, InvalidInput> {
    let bytes = std::fs::read(path).map_err(|error| {
        InvalidInput(format!("the file in {parameter} cannot be read: {error}"))
    })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn connector(
    mode: TlsMode,
    files: &TlsFiles,
) -> Result<MakeRustlsConnect, InvalidInput> {
    #[expect(
        deprecated,
        reason = "all our TLS is on ring, as the root Cargo.toml explains"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let trusted = match (&files.root, mode) {
        (Some(pem), _) => Some(certificates("sslrootcert", pem)?),
        (None, TlsMode::VerifyFull) => Some(rustls_native_certs::load_native_certs().certs),
        (None, TlsMode::VerifyCa) => {
            return Err(InvalidInput(
                "sslmode=verify-ca needs the authority's certificate: add sslrootcert=FILE".into(),
            ));
        }
        (None, _) => None,
    };
    let verifier = Verifier {
        trusted,
        checks_name: mode == TlsMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (&files.certificate, &files.key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let chain = certificates("sslcert", certificate)?;
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
            let config = key.and_then(|key| builder.with_client_auth_cert(chain, key).ok());
            config.ok_or_else(|| {
                InvalidInput(
                    "the file in sslkey is not sslcert's key, in PEM and with no passphrase".into(),
                )
            })?
        }
        _ => {
            return Err(InvalidInput(
                "give both sslcert and sslkey, or neither".into(),
            ));
        }
    };
    // A server insists on this for `sslnegotiation=direct`.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn certificates(parameter: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, InvalidInput> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(InvalidInput(format!(
            "the file in {parameter} is not a certificate in PEM, which starts with -----BEGIN CERTIFICATE-----"
        ))),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, any issuer will do.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        // A self-signed certificate may be its own root, which rustls would not allow.
        if let Some(trusted) = &self.trusted
            && !trusted.contains(own)
        {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
