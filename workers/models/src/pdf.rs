//! The text of a PDF, for models that cannot read one themselves.
//!
//! lopdf's own extraction ignores positions, so it joins the cells "2" and "18.00" into "218.00", and it skips
//! embedded forms. This follows the pen instead: a jump along the line is a space, and a jump off it a new line.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Encoding, LoadOptions, Object, ObjectId, Stream};

const MAX_PAGES: usize = 500;
/// For all pages together, after decompression; the text that comes out has the same limit.
const MAX_CONTENT_BYTES: usize = 16 << 20;
const MAX_SAVED_STATES: usize = 10_000;
const MAX_FORM_DEPTH: u32 = 8;
const LONGEST_STAMP: usize = 40;
/// In square points, of A4.
const HALF_A_PAGE: f32 = 250_000.0;
const END: &str = "endofcontent";
/// In thousandths of the font's size, for the standard fonts, which list no widths.
const USUAL_WIDTH: f32 = 500.0;

pub(crate) enum Pages {
    /// `scans` are the JPEG images of the pages that have no text.
    Read { text: String, scans: Vec<Vec<u8>> },
    /// This page has no text, and is not made of JPEG images.
    Picture(u32),
}

pub(crate) fn read(bytes: &[u8]) -> Result<Pages, String> {
    let options = LoadOptions { max_decompressed_size: Some(MAX_CONTENT_BYTES), ..LoadOptions::default() };
    let document = Document::load_mem_with_options(bytes, options).map_err(damaged)?;
    let pages: Vec<_> = document.page_iter().take(MAX_PAGES + 1).collect();
    if document.is_encrypted() || pages.is_empty() {
        return Err("it is damaged or has a password; send a PDF that opens without one".into());
    } else if pages.len() > MAX_PAGES {
        return Err(format!("it has more than {MAX_PAGES} pages; split it"));
    }
    let mut reader =
        Reader { document: &document, budget: MAX_CONTENT_BYTES, fonts: HashMap::new(), page: Page::default() };
    let (mut text, mut scans) = (String::new(), Vec::new());
    for (number, id) in (1..).zip(pages) {
        let page = reader.read_page(id).map_err(damaged)?;
        let has_images = !page.images.is_empty();
        let mut note = if has_images { ", without its pictures" } else { "" };
        // A scanner may stamp its name on a page that is a picture all the same.
        let letters = page.text.chars().filter(|letter| letter.is_alphanumeric()).count();
        let is_scan = has_images && !page.has_curves && letters <= if page.is_covered { LONGEST_STAMP } else { 0 };
        match page.images.iter().copied().collect::<Option<Vec<_>>>() {
            Some(jpegs) if is_scan && weight(&scans) + weight(&jpegs) <= bytes.len() => {
                scans.extend(jpegs.into_iter().map(<[u8]>::to_vec));
                note = ", whose pictures follow";
            }
            _ if letters == 0 && (has_images || page.has_curves) => return Ok(Pages::Picture(number)),
            _ => {}
        }
        text += &format!("[Page {number}{note}]\n{}\n", page.text.trim());
    }
    Ok(Pages::Read { text, scans })
}

/// One image can be drawn many times, and must not multiply the file's size.
fn weight(images: &[impl AsRef<[u8]>]) -> usize {
    images.iter().map(|image| image.as_ref().len()).sum()
}

fn damaged(error: lopdf::Error) -> String {
    format!("its text cannot be read ({error}); use a model that takes PDFs, or send a simpler file")
}

/// An affine transformation, as PDF writes it.
#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0])
    }
}

impl Matrix {
    fn then(self, Self([p, q, r, s, x, y]): Self) -> Self {
        let Self([a, b, c, d, e, f]) = self;
        Self([a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, e * p + f * r + x, e * q + f * s + y])
    }

    fn moved(self, x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y]).then(self)
    }
}

struct Font<'a> {
    encoding: Encoding<'a>,
    code_bytes: usize,
    /// First code, last code and width, in order.
    widths: Vec<(f32, f32, f32)>,
    default_width: f32,
}

impl<'a> Font<'a> {
    fn new(font: &'a Dictionary, document: &'a Document) -> lopdf::Result<Self> {
        let resolve = |object: &'a Object| document.dereference(object).map_or(object, |(_, target)| target);
        let number = |object: &'a Object| resolve(object).as_float().unwrap_or(0.0);
        let array =
            |of: &'a Dictionary, key: &[u8]| of.get(key).map(resolve).and_then(Object::as_array).map_or(&[][..], |a| a);
        let run = |first: f32, list: &'a [Object]| {
            (0..=u16::MAX)
                .map(move |n| first + f32::from(n))
                .zip(list)
                .map(move |(code, width)| (code, code, number(width)))
        };
        let encoding = font.get_font_encoding_with_limit(document, MAX_CONTENT_BYTES)?;
        let Some(composite) = array(font, b"DescendantFonts").first() else {
            let widths = run(font.get(b"FirstChar").map_or(0.0, number), array(font, b"Widths")).collect();
            return Ok(Self { encoding, code_bytes: 1, widths, default_width: USUAL_WIDTH });
        };
        if matches!(encoding, Encoding::OneByteEncoding(_)) {
            return Err(lopdf::Error::CharacterEncoding); // The codes number glyphs, and would be read as wrong letters.
        }
        let composite = resolve(composite).as_dict()?;
        let (mut widths, mut listed) = (Vec::new(), array(composite, b"W").iter());
        while let (Some(first), Some(second), true) = (listed.next(), listed.next(), widths.len() <= u16::MAX.into()) {
            match resolve(second) {
                Object::Array(list) => widths.extend(run(number(first), list)),
                last => widths.push((number(first), number(last), listed.next().map_or(0.0, number))),
            }
        }
        widths.sort_by(|left, right| left.0.total_cmp(&right.0));
        Ok(Self { encoding, code_bytes: 2, widths, default_width: composite.get(b"DW").map_or(1000.0, number) })
    }

    fn width(&self, code: &[u8]) -> f32 {
        let code = code.iter().fold(0.0, |sum, &byte| sum * 256.0 + f32::from(byte));
        let range = self.widths[..self.widths.partition_point(|range| range.0 <= code)].last();
        range.filter(|range| code <= range.1).map_or(self.default_width, |range| range.2) / 1000.0
    }
}

/// The part of the graphics state that places text.
#[derive(Clone, Default)]
struct Pen<'a> {
    to_page: Matrix,
    line: Matrix,
    at: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    leading: f32,
    letter_spacing: f32,
}

#[derive(Default)]
struct Page<'a> {
    text: String,
    /// Where the last letter ended.
    end: (f32, f32),
    /// The content of those that are JPEG files.
    images: Vec<Option<&'a [u8]>>,
    /// An image takes up most of it.
    is_covered: bool,
    /// Letters that were turned into outlines look like this.
    has_curves: bool,
}

struct Reader<'a> {
    document: &'a Document,
    budget: usize,
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    page: Page<'a>,
}

impl<'a> Reader<'a> {
    fn read_page(&mut self, id: ObjectId) -> lopdf::Result<Page<'a>> {
        let document = self.document;
        let (own, inherited) = document.get_page_resources(id)?;
        let resources: Vec<_> =
            own.into_iter().chain(inherited.iter().flat_map(|id| document.get_dictionary(*id))).collect();
        let streams = document.get_page_contents(id).into_iter().map(|id| document.get_object(id)?.as_stream());
        self.draw(&streams.collect::<Result<Vec<_>, _>>()?, &resources, Pen::default(), 0)?;
        for annotation in document.get_page_annotations(id)? {
            self.annotate(annotation)?;
        }
        Ok(std::mem::take(&mut self.page))
    }

    /// Adds a filled-in field or a comment; neither is part of the page's content.
    fn annotate(&mut self, annotation: &Dictionary) -> lopdf::Result<()> {
        let document = self.document;
        let parent = document.get_dict_in_dict(annotation, b"Parent").unwrap_or(annotation);
        let entry = |key: &[u8]| match annotation.get_deref(key, document).or(parent.get_deref(key, document)).ok()? {
            Object::Name(choice) => Some(String::from_utf8_lossy(choice).into_owned()),
            text => lopdf::decode_text_string(text).ok(),
        };
        let line = entry(b"V")
            .or_else(|| entry(b"Contents"))
            .map_or_else(String::new, |value| format!("\n{}: {value}", entry(b"T").as_deref().unwrap_or("Note")));
        self.page.text += &line;
        self.spend(line.len() + 1)
    }

    fn spend(&mut self, bytes: usize) -> lopdf::Result<()> {
        let too_much = lopdf::DecompressError::MemoryLimitExceeded { limit: MAX_CONTENT_BYTES };
        self.budget = self.budget.checked_sub(bytes).ok_or(too_much)?;
        Ok(())
    }

    fn draw(
        &mut self,
        streams: &[&Stream],
        resources: &[&'a Dictionary],
        mut pen: Pen<'a>,
        depth: u32,
    ) -> lopdf::Result<()> {
        let mut content = Vec::new();
        for stream in streams {
            let plain = stream.get_plain_content_with_limit(self.budget)?;
            self.spend(plain.len().max(stream.content.len()) + 1)?;
            content.extend(plain.into_iter().chain([b'\n']));
        }
        // lopdf stops in silence at what it cannot parse, so only reaching this mark proves that all was read.
        content.extend(END.as_bytes());
        let mut saved = Vec::new();
        for operation in Content::decode_iter(&content) {
            let Operation { operator, operands } = operation?;
            let numbers: Vec<f32> = operands.iter().flat_map(Object::as_float).collect();
            match (operator.as_str(), &numbers[..], &operands[..]) {
                ("q", ..) if saved.len() == MAX_SAVED_STATES => return Err(lopdf::Error::RecursionLimit),
                ("q", ..) => saved.push(pen.clone()),
                ("Q", ..) => pen = saved.pop().unwrap_or(pen),
                ("cm", &[a, b, c, d, e, f], _) => pen.to_page = Matrix([a, b, c, d, e, f]).then(pen.to_page),
                ("BT", ..) => pen.start_line(Matrix::default()),
                ("Tm", &[a, b, c, d, e, f], _) => pen.start_line(Matrix([a, b, c, d, e, f])),
                ("Td" | "TD", &[x, y], _) => {
                    pen.leading = if operator == "TD" { -y } else { pen.leading };
                    pen.start_line(pen.line.moved(x, y));
                }
                ("TL", &[leading], _) => pen.leading = leading,
                ("Tc", &[spacing], _) => pen.letter_spacing = spacing,
                ("Tf", &[size], [name, _]) => (pen.font, pen.size) = (Some(self.font(resources, name)?), size),
                ("T*" | "'" | "\"", _, operands) => {
                    pen.start_line(pen.line.moved(0.0, -pen.leading));
                    operands.last().map_or(Ok(()), |text| self.show(&mut pen, text))?;
                }
                ("TJ", _, [Object::Array(pieces)]) => pieces.iter().try_for_each(|piece| self.show(&mut pen, piece))?,
                ("Tj", _, [text]) => self.show(&mut pen, text)?,
                ("Do", _, [name]) => self.embed(resources, name, pen.clone(), depth)?,
                ("BI", ..) => self.page.images.push(None),
                ("c", ..) => self.page.has_curves = true,
                (END, ..) => return Ok(()),
                _ => {}
            }
        }
        Err(lopdf::ParseError::InvalidContentStream.into())
    }

    fn embed(&mut self, resources: &[&'a Dictionary], name: &Object, pen: Pen<'a>, depth: u32) -> lopdf::Result<()> {
        let object = self.resource(resources, b"XObject", name)?.as_stream()?;
        if object.dict.get(b"Subtype")?.as_name()? != b"Form" {
            let Matrix([a, b, c, d, ..]) = pen.to_page;
            self.page.is_covered |= (a * d - b * c).abs() > HALF_A_PAGE;
            self.page.images.push(object.content.starts_with(&[0xFF, 0xD8, 0xFF]).then_some(&object.content));
            return Ok(());
        } else if depth == MAX_FORM_DEPTH {
            return Err(lopdf::Error::RecursionLimit);
        }
        let own = self.document.get_dict_in_dict(&object.dict, b"Resources");
        self.draw(&[object], &own.into_iter().chain(resources.iter().copied()).collect::<Vec<_>>(), pen, depth + 1)
    }

    fn resource(&self, resources: &[&'a Dictionary], kind: &[u8], name: &Object) -> lopdf::Result<&'a Object> {
        let (name, document) = (name.as_name()?, self.document);
        let find = |list: &&'a Dictionary| document.get_dict_in_dict(list, kind).ok()?.get_deref(name, document).ok();
        resources.iter().find_map(find).ok_or_else(|| lopdf::Error::DictKey(String::from_utf8_lossy(name).into()))
    }

    fn font(&mut self, resources: &[&'a Dictionary], name: &Object) -> lopdf::Result<Rc<Font<'a>>> {
        let described = self.resource(resources, b"Font", name)?.as_dict()?;
        if let Some(font) = self.fonts.get(&std::ptr::from_ref(described)) {
            return Ok(Rc::clone(font));
        }
        let font = Rc::new(Font::new(described, self.document)?);
        // Many fonts can share one large map of letters, and each would parse it again.
        let map = described.get_deref(b"ToUnicode", self.document).and_then(Object::as_stream);
        let map_bytes =
            map.and_then(|map| map.get_plain_content_with_limit(MAX_CONTENT_BYTES)).map_or(0, |map| map.len());
        self.spend(map_bytes + font.widths.len())?;
        self.fonts.insert(described, Rc::clone(&font));
        Ok(font)
    }

    /// Writes a string, or for a number moves the pen back.
    fn show(&mut self, pen: &mut Pen, piece: &Object) -> lopdf::Result<()> {
        let (Object::String(codes, _), Some(font)) = (piece, &pen.font) else {
            pen.at = pen.at.moved(piece.as_float().unwrap_or(0.0) / -1000.0 * pen.size, 0.0);
            return Ok(());
        };
        let Matrix([right_x, right_y, _, _, x, y]) = pen.at.then(pen.to_page);
        let (dx, dy) = (x - self.page.end.0, y - self.page.end.1);
        let em = pen.size.abs() * (right_x * right_x + right_y * right_y);
        let (along, across) = ((dx * right_x + dy * right_y) / em, (dy * right_x - dx * right_y) / em);
        // Without widths the pen's place is a guess, and a space too many does less harm than two cells joined.
        let joins = if font.widths.is_empty() && font.code_bytes == 1 { -0.15..0.15 } else { -0.3..0.15 };
        let gap = if across.abs() > 0.5 {
            "\n"
        } else if along > 1.0 {
            "\t"
        } else if joins.contains(&along) {
            ""
        } else {
            " "
        };
        let letters = font.encoding.bytes_to_string(codes)?;
        self.spend(letters.len())?;
        self.page.text.extend([gap, &letters]);

        let advance = codes.chunks(font.code_bytes).map(|code| font.width(code) * pen.size + pen.letter_spacing).sum();
        pen.at = pen.at.moved(advance, 0.0);
        let Matrix([.., x, y]) = pen.at.then(pen.to_page);
        self.page.end = (x, y);
        Ok(())
    }
}

impl Pen<'_> {
    fn start_line(&mut self, line: Matrix) {
        (self.line, self.at) = (line, line);
    }
}
