//! A report as a PDF. The same report gives the same bytes.

mod columns;
mod fonts;
mod layout;

use std::path::Path;

use clerkd_books::{Error, Result, refuse};
use krilla::Document;
use krilla::color::luma;
use krilla::geom::{PathBuilder, Point, Rect, Transform};
use krilla::metadata::Metadata;
use krilla::page::PageSettings;
use krilla::paint::Fill;
use krilla::surface::Surface;

use self::fonts::{Fonts, Shaper};
use self::layout::{Ink, Layout, MARGIN, Table};
use crate::report::{Grid, Marks};
use crate::settings::Paper;
use crate::{Company, Report};

/// A table that is too wide for an upright page even at this scale is turned on its side.
const LEAST_UPRIGHT_SCALE: f32 = 0.9;
/// Smaller print could not be read.
const LEAST_SCALE: f32 = 0.55;

pub struct Pdf {
    pub bytes: Vec<u8>,
    pub pages: usize,
    /// The characters that no font has. They are printed as boxes.
    pub missing: String,
}

pub(crate) struct Printer {
    company: Company,
    fonts: Fonts,
}

impl Printer {
    pub(crate) fn new(company: &Company, folder: &Path) -> Result<Self> {
        Ok(Self { company: company.clone(), fonts: Fonts::new(company, folder)? })
    }

    pub(crate) fn print(&self, report: &Report) -> Result<Pdf> {
        let (mut document, mut shaper, mut pages) = (Document::new(), self.fonts.shaper(), 0);
        document.set_metadata(Metadata::new().title(report.name()).creator("clerkd".to_owned()));
        for section in &report.sections {
            let tables: Vec<_> = section.grids.iter().map(|grid| self.table(grid, &mut shaper)).collect();
            let ((width, height), scale) = self.fitting(&tables)?;
            let layout = Layout::new(&mut shaper, (width / scale, height / scale));
            for inks in layout.pages(&self.company, &report.title, section, &tables) {
                let mut page = document.start_page_with(PageSettings::from_wh(width, height).unwrap_or_default());
                let mut surface = page.surface();
                surface.push_transform(&Transform::from_scale(scale, scale));
                inks.iter().for_each(|ink| draw(&mut surface, &mut shaper, ink, width / scale));
                surface.pop();
                pages += 1;
            }
        }
        let bytes = document.finish().map_err(|why| Error::Refused(format!("a font cannot be embedded: {why:?}")))?;
        Ok(Pdf { bytes, pages, missing: shaper.missing.into_iter().collect() })
    }

    fn table<'a>(&self, grid: &'a Grid, shaper: &mut Shaper<'_>) -> Table<'a> {
        let (decimal, thousands) = if self.company.decimal_comma { (',', '.') } else { ('.', ',') };
        let texts = grid.texts(Marks { decimal, thousands: Some(thousands) });
        Table { grid, needs: columns::needs(grid, &texts, shaper), texts }
    }

    /// The size of the page, and the scale at which the tables fit on it.
    fn fitting(&self, tables: &[Table<'_>]) -> Result<((f32, f32), f32)> {
        let (short, long) = match self.company.paper {
            Paper::A4 => (595.28, 841.89),
            Paper::Letter => (612.0, 792.0),
        };
        let widths = tables.iter().map(|table| table.needs.iter().map(|need| need.least).sum());
        let needed = widths.fold(0.0, f32::max) + 2.0 * MARGIN;
        let scale = |width: f32| (width / needed).min(1.0);
        if scale(short) >= LEAST_UPRIGHT_SCALE {
            Ok(((short, long), scale(short)))
        } else if scale(long) >= LEAST_SCALE {
            Ok(((long, short), scale(long)))
        } else {
            refuse!("the report has too many columns for a page; run it with the format text")
        }
    }
}

fn draw(surface: &mut Surface<'_>, shaper: &mut Shaper<'_>, ink: &Ink, page_width: f32) {
    let fill = |shade| Some(Fill { paint: luma::Color::new(shade).into(), ..Fill::default() });
    match ink {
        Ink::Bar { top, height, shade } => {
            let mut path = PathBuilder::new();
            Rect::from_xywh(MARGIN, *top, page_width - 2.0 * MARGIN, *height).inspect(|bar| path.push_rect(*bar));
            surface.set_fill(fill(*shade));
            path.finish().inspect(|path| surface.draw_path(path));
        }
        Ink::Text { x, baseline, pen, text } => {
            let runs = shaper.shape(text, pen.bold);
            let width = runs.iter().map(|run| run.width).sum::<f32>() * pen.size;
            let mut x = if pen.right { x - width } else { *x };
            surface.set_fill(fill(pen.shade));
            for run in runs {
                surface.draw_glyphs(Point::from_xy(x, *baseline), &run.glyphs, run.font, run.text, pen.size, false);
                x += run.width * pen.size;
            }
        }
    }
}
