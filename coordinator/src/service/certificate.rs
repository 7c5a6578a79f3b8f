//! Checks the coordinator's certificate as its workers and clients will.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, RootCertStore};

/// Why those who trust `trusted` would refuse `chain` for the host `name`. Both are in PEM.
pub(super) fn check(chain: &str, trusted: &str, name: &str) -> Result<(), String> {
    let parse = |text: &str| CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect();
    let (chain, trusted): (Vec<_>, Vec<_>) = (parse(chain), parse(trusted));
    let mut roots = RootCertStore::empty();
    let (Some((leaf, intermediates)), (1.., _)) =
        (chain.split_first(), roots.add_parsable_certificates(trusted))
    else {
        return Err("found no certificate in PEM format".to_owned());
    };
    #[allow(deprecated, reason = "tonic verifies with ring, so this must too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
    let verifier = verifier.map_err(|error| error.to_string())?;
    let host = ServerName::try_from(name).map_err(|error| format!("{name:?}: {error}"))?;
    let verified = verifier.verify_server_cert(leaf, intermediates, &host, &[], UnixTime::now());
    verified.map(drop).map_err(|error| {
        format!("no worker or client would accept it, since {}", explain(&error, name))
    })
}

fn explain(error: &rustls::Error, name: &str) -> String {
    let rustls::Error::InvalidCertificate(cause) = error else { return error.to_string() };
    match cause {
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            "it has expired".to_owned()
        }
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            "it is not valid yet".to_owned()
        }
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "the authority that signed it is not given. Pass its certificate as --tls-ca".to_owned()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!("its subjectAltName does not list {name}. Pass one of its names as --advertise")
        }
        // rustls has no variant of its own for this.
        CertificateError::Other(other) if other.to_string().contains("CaUsedAsEndEntity") => {
            "it is an authority's, as `openssl req -x509` makes by default. Add -addext \
             basicConstraints=CA:FALSE and a subjectAltName, or leave out --tls-cert"
                .to_owned()
        }
        _ => error.to_string(),
    }
}
