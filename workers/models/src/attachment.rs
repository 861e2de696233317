//! Files as parts of a user message.
//!
//! Invariant: a file reaches the model whole, or an error names it.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use crate::ModelError;
use crate::pdf::{self, Pages};

const MAX_FILE_BYTES: usize = 20 << 20;
const PDF: &str = "application/pdf";

#[derive(Clone, Debug)]
pub struct Attachment {
    pub name: String,
    pub bytes: Bytes,
}

#[derive(Clone)]
pub(crate) enum Part {
    Text(String),
    Image(Media),
    Pdf(Media),
}

#[derive(Clone)]
pub(crate) struct Media {
    pub name: String,
    pub media_type: &'static str,
    bytes: Bytes,
}

impl Media {
    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

impl Attachment {
    /// The caller has to turn anything else into text.
    pub fn is_image_or_pdf(&self) -> bool {
        self.media_type().is_some()
    }

    pub fn refusal(&self, why: &str) -> ModelError {
        ModelError::Rejected(format!("the file {:?} cannot be given to the model: {why}", self.name))
    }

    /// Where it is not known whether the model takes PDFs, only a scan that can go no other way goes as one.
    pub(crate) fn parts(&self, takes_pdfs: Option<bool>) -> Result<Vec<Part>, ModelError> {
        let (name, refuse) = (&self.name, |why: &str| self.refusal(why));
        if self.bytes.len() > MAX_FILE_BYTES {
            return Err(refuse("it is larger than 20 MiB; send a smaller file"));
        }
        let label = format!("Attached file {name:?}:");
        let media = |media_type| Media { name: name.clone(), media_type, bytes: self.bytes.clone() };
        let labelled = |text: String| Part::Text(format!("{label}\n{text}"));
        Ok(match self.media_type() {
            Some(PDF) if takes_pdfs == Some(true) => vec![Part::Text(label), Part::Pdf(media(PDF))],
            Some(PDF) => match pdf::read(&self.bytes).map_err(|why| refuse(&why))? {
                Pages::Read { text, scans } => {
                    let image = |scan: Vec<u8>| Part::Image(Media { bytes: scan.into(), ..media("image/jpeg") });
                    [labelled(text)].into_iter().chain(scans.into_iter().map(image)).collect()
                }
                Pages::Picture(_) if takes_pdfs.is_none() => self.parts(Some(true))?,
                Pages::Picture(page) => Err(refuse(&format!(
                    "page {page} is a picture without text; use a model that takes PDFs, or send images"
                )))?,
            },
            Some(image) => vec![Part::Text(label), Part::Image(media(image))],
            None => vec![labelled(self.text().ok_or_else(|| refuse("send it as text, PDF, PNG, JPEG, GIF or WebP"))?)],
        })
    }

    /// Goes by content: senders misname files, and providers refuse a wrong type.
    fn media_type(&self) -> Option<&'static str> {
        match &self.bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            bytes => bytes.trim_ascii_start().starts_with(b"%PDF-").then_some(PDF),
        }
    }

    /// In whatever encoding it has.
    pub fn text(&self) -> Option<String> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.bytes, true);
        let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(&self.bytes);
        (!text.contains('\0')).then(|| text.into_owned())
    }
}
