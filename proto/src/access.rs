//! Access files: where a coordinator is, how to recognise it, and the secret to show it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

use crate::limits::{KEEPALIVE, KEEPALIVE_TIMEOUT, MAX_CREDENTIAL_BYTES, WINDOW_BYTES};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Generous, since after a restart every worker shakes hands at once, and retrying adds to the queue.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

/// A channel that presents an access file's token with each call.
pub type Connection = InterceptedService<Channel, Bearer>;

/// A secret. It is never printed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token(pub String);

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// The contents of an access file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// The coordinator's `HOST:PORT`.
    pub address: String,
    /// The name that its certificate must have.
    pub server_name: String,
    /// The secret, which also decides the role.
    pub token: Token,
    /// The certificates, in PEM, that its own must be or descend from.
    pub trusted: String,
}

/// Why an access file cannot be used. No variant quotes the file.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum AccessError {
    #[error("cannot be read: {0}")]
    Read(#[from] io::Error),
    #[error(
        "it is not an access file; expected the client.access or worker.access of a coordinator"
    )]
    Syntax,
    #[error("its {0} is not valid")]
    Field(&'static str),
}

/// The text of an access file or a PEM file. What is past the limit is left unread.
pub fn read_credential(path: &Path) -> io::Result<String> {
    io::read_to_string(File::open(path)?.take(MAX_CREDENTIAL_BYTES))
}

impl Access {
    /// Reads an access file.
    pub fn read(path: &Path) -> Result<Self, AccessError> {
        toml::from_str(&read_credential(path)?).map_err(|_| AccessError::Syntax)
    }

    /// The text of its file.
    pub fn to_text(&self) -> String {
        let fields = toml::to_string(self).expect("strings always serialise");
        format!("# Access to a svmcert cluster. Keep this file secret.\n{fields}")
    }

    /// A connection that opens on its first use, and again after a failure. It needs a tokio
    /// runtime.
    pub fn connect(&self) -> Result<Connection, AccessError> {
        let tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&self.trusted))
            .domain_name(&self.server_name)
            .timeout(HANDSHAKE_TIMEOUT);
        let channel = Endpoint::from_shared(format!("https://{}", self.address))
            .map_err(|_| AccessError::Field("address"))?
            .tls_config(tls)
            .map_err(|_| AccessError::Field("certificate or server name"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES)
            .connect_lazy();
        let mut header: MetadataValue<Ascii> =
            format!("Bearer {}", self.token.0).parse().map_err(|_| AccessError::Field("token"))?;
        header.set_sensitive(true);
        Ok(InterceptedService::new(channel, Bearer(header)))
    }
}

/// Adds the token to a call.
#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}
