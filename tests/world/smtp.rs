//! An SMTP server that keeps what it is sent. It knows no address that starts with `nobody`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use mail_parser::{Message, MessageParser};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub(crate) struct Smtp {
    pub(crate) port: u16,
    mails: Arc<Mutex<Vec<Mail>>>,
    busy: Arc<AtomicBool>,
}

#[derive(Clone)]
pub(crate) struct Mail {
    pub(crate) to: Vec<String>,
    /// What the sender has said in XOAUTH2.
    pub(crate) signed_in: String,
    pub(crate) message: Message<'static>,
}

impl Mail {
    pub(crate) fn subject(&self) -> &str {
        self.message.subject().unwrap()
    }

    pub(crate) fn text(&self) -> String {
        self.message.body_text(0).unwrap().replace('\r', "")
    }
}

impl Smtp {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let smtp = Self { port: listener.local_addr().unwrap().port(), mails: Arc::default(), busy: Arc::default() };
        let server = smtp.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(server.clone().converse(stream));
            }
        });
        smtp
    }

    pub(crate) fn mails(&self) -> Vec<Mail> {
        self.mails.lock().clone()
    }

    pub(crate) async fn until_mails(&self, count: usize) -> Vec<Mail> {
        super::until(&format!("{count} mails have arrived"), async || self.mails.lock().len() >= count).await;
        self.mails()
    }

    /// While it is busy, it asks senders to come back later.
    pub(crate) fn set_busy(&self, busy: bool) {
        self.busy.store(busy, Relaxed);
    }

    async fn converse(self, mut stream: TcpStream) -> std::io::Result<()> {
        let (reader, mut writer) = stream.split();
        let (mut lines, mut to) = (BufReader::new(reader).lines(), Vec::new());
        let mut signed_in = String::new();
        writer.write_all(b"220 test\r\n").await?;
        while let Some(line) = lines.next_line().await? {
            let answer = match (&line[..4], line.split(['<', '>']).nth(1)) {
                ("EHLO", _) => "250-test\r\n250 AUTH XOAUTH2",
                ("AUTH", _) => {
                    let said = BASE64_STANDARD.decode(line.trim_start_matches("AUTH XOAUTH2 ")).unwrap();
                    signed_in = String::from_utf8(said).unwrap();
                    "235 welcome"
                }
                ("MAIL", _) if self.busy.load(Relaxed) => "451 come back later",
                ("RCPT", Some(address)) if address.starts_with("nobody") => "550 no such user",
                ("RCPT", Some(address)) => {
                    to.push(address.to_owned());
                    "250 ok"
                }
                ("DATA", _) => {
                    writer.write_all(b"354 go on\r\n").await?;
                    let mut content = String::new();
                    loop {
                        match lines.next_line().await?.ok_or(std::io::ErrorKind::UnexpectedEof)? {
                            end if end == "." => break,
                            line => content += &format!("{}\r\n", line.strip_prefix('.').unwrap_or(&line)),
                        }
                    }
                    let message = MessageParser::default().parse(&content).unwrap().into_owned();
                    self.mails.lock().push(Mail { to: std::mem::take(&mut to), signed_in: signed_in.clone(), message });
                    "250 taken"
                }
                ("QUIT", _) => "221 bye",
                _ => "250 ok",
            };
            writer.write_all(format!("{answer}\r\n").as_bytes()).await?;
        }
        Ok(())
    }
}
