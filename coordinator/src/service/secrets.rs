//! The certificate and the tokens, and the access files that carry them.
//!
//! The files in `secrets/` are the originals. Access files are copies, rewritten at each start.

use std::fs;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use svmcert_proto::{Access, Digest, Token, read_credential};
use svmcert_store::StoreError;
use svmcert_store::atomic::{self, Readers};
use tonic::transport::Identity;

use super::{ServeError, ServeOptions, certificate};

/// The name in a certificate that the coordinator makes. It stays valid if the address changes.
const SERVER_NAME: &str = "svmcert-coordinator";
const TOKEN_DIGITS: usize = 64;
const ROTATION_POLL: Duration = Duration::from_millis(500);

/// Something that can be rotated. The first three are tokens, and each is a role.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secret {
    /// Submits, reads and removes jobs.
    Client,
    /// Takes work and reports results.
    Worker,
    /// Reads the metrics.
    Metrics,
    /// The coordinator's own key and certificate.
    Certificate,
}

const ROLES: [Secret; 3] = [Secret::Client, Secret::Worker, Secret::Metrics];

/// An operator's PEM files.
#[derive(Debug, Clone)]
pub struct OwnCertificate {
    /// The certificate for the advertised host, and its chain.
    pub chain: PathBuf,
    /// Its private key.
    pub key: PathBuf,
    /// What workers and clients should trust, if not the chain itself.
    pub authority: Option<PathBuf>,
}

impl Secret {
    /// Every secret.
    pub const ALL: [Self; 4] = [Self::Client, Self::Worker, Self::Metrics, Self::Certificate];

    /// Its name for users.
    pub fn name(self) -> &'static str {
        ["client", "worker", "metrics", "certificate"][self as usize]
    }

    fn path(self, state: &Path) -> PathBuf {
        state.join("secrets").join(match self {
            Self::Certificate => "identity.pem".to_owned(),
            role => format!("{}.token", role.name()),
        })
    }

    fn renew(self, state: &Path) -> Result<String, ServeError> {
        let text = if self == Self::Certificate {
            let names = [SERVER_NAME, "localhost", "127.0.0.1", "::1"].map(String::from);
            let made = rcgen::generate_simple_self_signed(names)
                .map_err(|error| ServeError::Certificate(error.to_string()))?;
            // One file, so that the two cannot be replaced apart.
            made.signing_key.serialize_pem() + &made.cert.pem()
        } else {
            let mut bytes = [0; TOKEN_DIGITS / 2];
            getrandom::fill(&mut bytes)
                .map_err(|e| ServeError::System(std::io::Error::other(e.to_string())))?;
            Digest(bytes).to_string()
        };
        atomic::write(self.path(state), Readers::Owner, &text)?;
        Ok(text)
    }

    fn read_or_make(self, state: &Path) -> Result<String, ServeError> {
        match fs::read_to_string(self.path(state)) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.renew(state),
            text => Ok(text.map_err(StoreError::io(&self.path(state)))?),
        }
    }
}

fn read(path: &Path) -> Result<String, ServeError> {
    Ok(read_credential(path).map_err(StoreError::io(path))?)
}

/// Only the certificates in some PEM text, which may also hold a key.
fn certificates(text: &str) -> String {
    let blocks = pem::parse_many(text).unwrap_or_default().into_iter();
    let public: Vec<_> = blocks.filter(|block| block.tag() == "CERTIFICATE").collect();
    pem::encode_many_config(&public, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

fn tokens(state: &Path) -> Result<Vec<Token>, ServeError> {
    let token = |role: &Secret| match role.read_or_make(state)?.trim() {
        token if token.len() >= TOKEN_DIGITS => Ok(Token(token.to_owned())),
        _ => Err(ServeError::Secret(role.path(state))),
    };
    ROLES.iter().map(token).collect()
}

/// Replaces secrets. A running coordinator takes up tokens within a second, and a certificate when
/// it next starts.
pub fn rotate(state: &Path, secrets: &[Secret]) -> Result<(), ServeError> {
    if !Secret::Client.path(state).exists() {
        return Err(ServeError::NoState(state.to_owned()));
    }
    for secret in secrets {
        secret.renew(state)?;
        // Under sudo the new file would be root's, and the coordinator could not read it.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            let path = secret.path(state);
            fs::metadata(state.join("secrets"))
                .and_then(|folder| chown(&path, Some(folder.uid()), None))
                .map_err(StoreError::io(&path))?;
        }
    }
    Ok(())
}

pub(super) fn create_private_folder(path: &Path) -> Result<(), StoreError> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(StoreError::io(path))
}

pub(super) struct Secrets {
    state: PathBuf,
    address: String,
    server_name: String,
    trusted: String,
    identity: Identity,
    tokens: RwLock<Vec<Token>>,
}

impl Secrets {
    pub fn load(options: &ServeOptions, bound: SocketAddr) -> Result<Self, ServeError> {
        let state = options.state.clone();
        create_private_folder(&state.join("secrets"))?;
        let address = options.advertise.clone().unwrap_or_else(|| match bound.ip() {
            ip if ip.is_unspecified() => {
                format!("{}:{}", gethostname::gethostname().display(), bound.port())
            }
            _ => bound.to_string(),
        });
        let parsed = address.parse::<axum::http::uri::Authority>().ok();
        let parsed = parsed.filter(|parsed| parsed.port_u16().is_some());
        let host = parsed.ok_or_else(|| ServeError::Advertise(address.clone()))?.host().to_owned();
        let ((chain, key), trusted, server_name) = match &options.certificate {
            Some(OwnCertificate { chain, key, authority }) => (
                (read(chain)?, read(key)?),
                certificates(&read(authority.as_ref().unwrap_or(chain))?),
                host.trim_matches(['[', ']']).to_owned(),
            ),
            None => {
                let both = Secret::Certificate.read_or_make(&state)?;
                ((both.clone(), both.clone()), certificates(&both), SERVER_NAME.to_owned())
            }
        };
        certificate::check(&chain, &trusted, &server_name).map_err(ServeError::Certificate)?;
        let identity = Identity::from_pem(chain, key);
        let tokens = tokens(&state)?.into();
        Ok(Self { state, address, server_name, trusted, identity, tokens })
    }

    pub fn identity(&self) -> Identity {
        self.identity.clone()
    }

    /// The role of a token.
    pub fn role(&self, presented: &[u8]) -> Option<Secret> {
        // BLAKE3's hashes compare in constant time.
        let (presented, tokens) = (blake3::hash(presented), self.tokens.read());
        let position =
            tokens.iter().position(|token| blake3::hash(token.0.as_bytes()) == presented);
        position.map(|position| ROLES[position])
    }

    /// Writes the access files, the client's last, and the certificate for other tools.
    pub fn publish(&self) -> Result<(), ServeError> {
        atomic::write(self.state.join("trusted.pem"), Readers::Owner, &self.trusted)?;
        for (name, role) in [("worker.access", Secret::Worker), ("client.access", Secret::Client)] {
            let access = Access {
                address: self.address.clone(),
                server_name: self.server_name.clone(),
                token: self.tokens.read()[role as usize].clone(),
                trusted: self.trusted.clone(),
            };
            atomic::write(self.state.join(name), Readers::Owner, &access.to_text())?;
        }
        Ok(())
    }

    pub async fn follow_rotations(self: Arc<Self>) {
        loop {
            tokio::time::sleep(ROTATION_POLL).await;
            if let Err(error) = tokio::task::block_in_place(|| self.reload()) {
                tracing::warn!(%error, "cannot take up new credentials");
            }
        }
    }

    fn reload(&self) -> Result<(), ServeError> {
        let tokens = tokens(&self.state)?;
        if tokens != *self.tokens.read() {
            *self.tokens.write() = tokens;
            self.publish()?;
            tracing::info!("took up new credentials, and rewrote the access files");
        }
        Ok(())
    }
}
