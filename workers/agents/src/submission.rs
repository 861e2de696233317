//! A workload as a sender gives it.

use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use clerkd_books::{Fault, Result, names, refuse};
use clerkd_tools::FileRef;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

use crate::{ReplyTo, Split};

/// Of a whole message, and of a workload's files together.
pub const MOST_BYTES: usize = 64 << 20;

/// The JSON that senders write. Null is the same as leaving a key out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    #[serde(skip_serializing)]
    pub id: Option<String>,
    /// The `[templates.NAME]` that supplies what is left out here.
    pub template: Option<String>,
    pub agent: Option<String>,
    pub text: Option<String>,
    /// Addresses, separated by `;` or `,`.
    pub email_recipients: Option<String>,
    #[serde(default, deserialize_with = "files")]
    pub files: Vec<FileRef>,
    pub expect: Option<String>,
    pub split: Option<Box<Split>>,
    #[serde(skip_serializing)]
    pub priority: Option<i32>,
    /// From the message's properties.
    #[serde(skip)]
    pub reply_to: Option<Box<ReplyTo>>,
}

fn files<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<FileRef>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        name: String,
        base64: String,
    }
    let padding = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let decoder = GeneralPurpose::new(&base64::alphabet::STANDARD, padding);
    let decode = |File { name, base64 }| match decoder.decode(base64.replace(['\r', '\n'], "")) {
        Ok(bytes) => Ok(FileRef::new(name, Bytes::from(bytes))),
        Err(error) => {
            Err(D::Error::custom(format_args!("the file {} is not base64 ({error})", names::shortened(&name))))
        }
    };
    Option::<Vec<File>>::deserialize(from)?.into_iter().flatten().map(decode).collect()
}

impl Submission {
    pub fn parse(json: &[u8]) -> Result<Self> {
        if json.len() > MOST_BYTES {
            refuse!("the message has {} bytes, and the limit is {MOST_BYTES}", json.len());
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        if !json.trim_ascii_start().starts_with(b"{") {
            refuse!(r#"the message is not a JSON object such as {{"id": "po-1", "agent": "SALES", "text": "..."}}"#);
        }
        serde_json::from_slice(json).or_else(|error| refuse!("the message is not a workload: {error}"))
    }

    /// Of the content as the sender gave it, so that a redelivery is a repeat even after its template has changed.
    pub(crate) fn digest(&self) -> Result<String, Fault> {
        let serde_json::Value::Object(mut given) = serde_json::to_value(self)? else { return Ok(String::new()) };
        // The command line and a message spell one list of recipients differently.
        let listed = addresses(self.email_recipients.as_deref().unwrap_or_default()).collect::<Vec<_>>().join(";");
        given["email_recipients"] = Some(listed).filter(|listed| !listed.is_empty()).into();
        given.retain(|_, value| !value.is_null());
        Ok(hex::encode(&Sha256::digest(serde_json::to_vec(&given)?)[..16]))
    }

    /// A template's text says what to do and the sender's is what to do it with, so the two are joined.
    pub(crate) fn over(self, template: &Self) -> Self {
        let template = template.clone();
        Self {
            text: [template.text, self.text].into_iter().flatten().reduce(|first, then| format!("{first}\n\n{then}")),
            files: [template.files, self.files].concat(),
            agent: self.agent.or(template.agent),
            email_recipients: self.email_recipients.or(template.email_recipients),
            expect: self.expect.or(template.expect),
            split: [self.split, template.split].into_iter().flatten().reduce(|own, template| own.or(*template).into()),
            priority: self.priority.or(template.priority),
            ..self
        }
    }
}

pub(crate) fn addresses(list: &str) -> impl Iterator<Item = &str> {
    list.split([';', ',']).map(str::trim).filter(|given| !given.is_empty())
}
