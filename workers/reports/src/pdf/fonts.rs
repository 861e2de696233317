//! Fonts, and turning text into glyphs and lines.
//!
//! Invariant: a character that no font has is drawn as a box and remembered, never left out.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clerkd_books::{Error, Result};
use foldhash::HashMap;
use krilla::text::{Font, GlyphId, KrillaGlyph};
use rustybuzz::ttf_parser::Tag;
use rustybuzz::{Direction, Face, Feature, Script, ShapePlan, UnicodeBuffer};
use unicode_bidi::{Level, ParagraphBidiInfo};

use crate::Company;

const REGULAR: &[u8] = include_bytes!("../../fonts/NotoSans-Regular.ttf");
const BOLD: &[u8] = include_bytes!("../../fonts/NotoSans-Bold.ttf");

type File = Arc<Cow<'static, [u8]>>;

/// The bold fonts and then the regular ones, each in the order in which they are tried.
pub(super) struct Fonts {
    files: Vec<File>,
    first_regular: usize,
}

impl Fonts {
    pub(super) fn new(company: &Company, folder: &Path) -> Result<Self> {
        let read = |path: &PathBuf| {
            let unusable = |why: &dyn std::fmt::Display| Error::Refused(format!("the font {}: {why}", path.display()));
            let bytes = std::fs::read(folder.join(path)).map_err(|error| unusable(&error))?;
            let file: File = Arc::new(bytes.into());
            if open(&file).is_some() { Ok(file) } else { Err(unusable(&"it is not a TrueType or OpenType font")) }
        };
        let bundled = |bytes: &'static [u8]| [Ok(Arc::new(bytes.into()))];
        let bold = company.bold_fonts.iter().map(read).chain(bundled(BOLD));
        let files = bold.chain(company.fonts.iter().map(read)).chain(bundled(REGULAR)).collect::<Result<_>>()?;
        Ok(Self { files, first_regular: company.bold_fonts.len() + 1 })
    }

    pub(super) fn shaper(&self) -> Shaper<'_> {
        Shaper {
            faces: self.files.iter().filter_map(open).collect(),
            first_regular: self.first_regular,
            plans: HashMap::default(),
            widths: Default::default(),
            missing: BTreeSet::new(),
        }
    }
}

fn open(file: &File) -> Option<(Face<'_>, Font)> {
    let data: Arc<dyn AsRef<[u8]> + Send + Sync> = file.clone();
    Face::from_slice(file, 0).zip(Font::new(data.into(), 0))
}

pub(super) struct Shaper<'a> {
    faces: Vec<(Face<'a>, Font)>,
    first_regular: usize,
    plans: HashMap<(usize, Direction, Script), ShapePlan>,
    /// Of regular and of bold words.
    widths: [HashMap<String, f32>; 2],
    pub(super) missing: BTreeSet<char>,
}

/// Text in one font and one direction. Lengths are in ems.
pub(super) struct Run<'t> {
    pub(super) text: &'t str,
    pub(super) font: Font,
    pub(super) glyphs: Vec<KrillaGlyph>,
    pub(super) width: f32,
}

impl Shaper<'_> {
    /// The runs of a line, from left to right.
    pub(super) fn shape<'t>(&mut self, line: &'t str, bold: bool) -> Vec<Run<'t>> {
        if line.is_empty() {
            return Vec::new();
        }
        let (levels, ranges) = ParagraphBidiInfo::new(line, Some(Level::ltr())).visual_runs(0..line.len());
        let mut runs = Vec::new();
        for range in ranges {
            let backwards = levels[range.start].is_rtl();
            let mut pieces = self.by_face(&line[range], bold);
            if backwards {
                pieces.reverse();
            }
            runs.extend(pieces.into_iter().map(|(face, text)| self.run(face, text, backwards)));
        }
        runs
    }

    fn by_face<'t>(&self, text: &'t str, bold: bool) -> Vec<(usize, &'t str)> {
        let first = if bold { 0 } else { self.first_regular };
        let face = |letter| (first..self.faces.len()).find(|at| self.faces[*at].0.glyph_index(letter).is_some());
        let mut starts: Vec<_> = text.char_indices().map(|(at, letter)| (face(letter).unwrap_or(first), at)).collect();
        starts.dedup_by_key(|(face, _)| *face);
        let ends = starts.iter().skip(1).map(|(_, start)| *start).chain([text.len()]);
        starts.iter().zip(ends).map(|((face, start), end)| (*face, &text[*start..end])).collect()
    }

    fn run<'t>(&mut self, face_at: usize, text: &'t str, backwards: bool) -> Run<'t> {
        let (face, font) = &self.faces[face_at];
        let mut buffer = UnicodeBuffer::new();
        buffer.push_str(text);
        buffer.set_direction(if backwards { Direction::RightToLeft } else { Direction::LeftToRight });
        buffer.guess_segment_properties();
        let (direction, script) = (buffer.direction(), buffer.script());
        buffer.set_script(script);
        let plan = self.plans.entry((face_at, direction, script)).or_insert_with(|| {
            // Digits of one width line up, and without ligatures the text can be searched.
            let features = [(b"tnum", 1), (b"liga", 0)].map(|(tag, on)| Feature::new(Tag::from_bytes(tag), on, ..));
            ShapePlan::new(face, direction, Some(script), None, &features)
        });
        let shaped = rustybuzz::shape_with_plan(face, plan, buffer);

        let starts: BTreeSet<_> = shaped.glyph_infos().iter().map(|info| info.cluster as usize).collect();
        let ems = |units: i32| units as f32 / font.units_per_em();
        let mut glyphs = Vec::new();
        for (info, at) in shaped.glyph_infos().iter().zip(shaped.glyph_positions()) {
            let start = info.cluster as usize;
            let range = start..starts.range(start + 1..).next().copied().unwrap_or(text.len());
            if info.glyph_id == 0 {
                self.missing.extend(text[range.clone()].chars());
            }
            let id = GlyphId::new(info.glyph_id);
            glyphs.push(KrillaGlyph::new(id, ems(at.x_advance), ems(at.x_offset), ems(at.y_offset), 0.0, range, None));
        }
        Run { text, font: font.clone(), width: glyphs.iter().map(|glyph| glyph.x_advance).sum(), glyphs }
    }

    fn word_width(&mut self, word: &str, bold: bool) -> f32 {
        if let Some(width) = self.widths[usize::from(bold)].get(word) {
            return *width;
        }
        let width = self.shape(word, bold).iter().map(|run| run.width).sum();
        self.widths[usize::from(bold)].insert(word.to_owned(), width);
        width
    }

    /// In ems: that of the widest word, and that of the whole text on one line.
    pub(super) fn widths(&mut self, text: &str, bold: bool) -> (f32, f32) {
        let space = self.word_width(" ", bold);
        let words = text.split_whitespace().map(|word| self.word_width(word, bold));
        words.fold((0.0, -space), |(widest, whole), word| (word.max(widest), whole + space + word))
    }

    /// Breaks at line ends and spaces, and inside a word only if it is wider than the `room`, which is in ems.
    pub(super) fn wrap(&mut self, text: &str, bold: bool, room: f32) -> Vec<String> {
        let (space, room) = (self.word_width(" ", bold), room + 0.01);
        let mut lines: Vec<String> = Vec::new();
        for paragraph in text.lines() {
            let mut used = f32::INFINITY;
            for word in paragraph.split_whitespace() {
                let whole = self.word_width(word, bold) <= room;
                let pieces = if whole { vec![word] } else { word.split_inclusive(|_| true).collect() };
                for (at, piece) in pieces.into_iter().enumerate() {
                    let (gap, gap_width) = if at == 0 { (" ", space) } else { ("", 0.0) };
                    let width = self.word_width(piece, bold);
                    used += gap_width + width;
                    match lines.last_mut() {
                        Some(line) if used <= room => line.extend([gap, piece]),
                        _ => {
                            lines.push(piece.to_owned());
                            used = width;
                        }
                    }
                }
            }
        }
        lines
    }
}
