//! Says why a TLS handshake with a mail server or a receiver failed.

use std::error::Error;
use std::io;

use rustls::CertificateError;

/// The cause and its remedy, if TLS is what failed. It quotes no host.
pub fn fault_in(error: &(dyn Error + 'static)) -> Option<String> {
    use CertificateError::{
        BadSignature, ExpiredContext, NotValidForNameContext, NotValidYetContext, Other,
        UnknownIssuer,
    };
    let text = match cause_in(error)? {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is not from a trusted authority: name that authority's file in SSL_CERT_FILE"
        }
        rustls::Error::InvalidCertificate(NotValidForNameContext { .. }) => {
            "its certificate is for another name: use the host that the certificate names"
        }
        rustls::Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            "its certificate is out of date: renew it, or set this machine's clock"
        }
        // rustls has no variant for this one.
        rustls::Error::InvalidCertificate(Other(other))
            if other.to_string().contains("CaUsedAsEndEntity") =>
        {
            "its certificate is marked as an authority's, which a server may not use as its own: make it again with basicConstraints=CA:FALSE, and name it in SSL_CERT_FILE"
        }
        rustls::Error::InvalidMessage(_) => {
            "it does not speak TLS on that port: check the URL's scheme and port"
        }
        other => return Some(format!("TLS failed ({other})")),
    };
    Some(text.into())
}

fn cause_in<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error passes over the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|it| it as &(dyn Error + 'static)),
        None => error.source(),
    };
    error.downcast_ref().or_else(|| cause_in(inner?))
}
