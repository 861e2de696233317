//! A way to a test's server that the test can cut.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use url::Url;

pub(crate) struct Relay {
    /// The server's URL, by way of the relay.
    pub(crate) url: String,
    cut: Arc<Mutex<CancellationToken>>,
}

impl Relay {
    pub(crate) async fn to(url: &str, default_port: u16) -> Self {
        let mut url = Url::parse(url).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(default_port));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let relay = Self { url: url.into(), cut: Arc::default() };
        let cut = relay.cut.clone();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let server = TcpStream::connect(server.clone());
                tokio::spawn(cut.lock().clone().run_until_cancelled_owned(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut server.await?).await
                }));
            }
        });
        relay
    }

    /// Drops every connection, and each new one until it is restored.
    pub(crate) fn cut(&self) {
        self.cut.lock().cancel();
    }

    pub(crate) fn restore(&self) {
        *self.cut.lock() = CancellationToken::new();
    }
}
