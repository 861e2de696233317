//! Puts a section's text and rules on pages. Lengths are points, from the top left corner.

use super::columns::{self, Need};
use super::fonts::Shaper;
use crate::Company;
use crate::report::{Grid, Row, Section, Style};

pub(super) const MARGIN: f32 = 42.0;
pub(super) const BODY: f32 = 8.5;
/// Between columns; half of it is on each side of a cell.
pub(super) const GAP: f32 = 9.0;
const LEADING: f32 = 1.35;
/// Above and below a row's text.
const PADDING: f32 = 2.5;
const FOOTER: f32 = 18.0;
const MOST_INDENT: usize = 6;

const BLACK: u8 = 20;
const GREY: u8 = 105;
const HAIRLINE: u8 = 222;
const BAND: u8 = 236;

const PLAIN: Pen = Pen { size: BODY, bold: false, shade: BLACK, right: false };
const STRONG: Pen = Pen { bold: true, ..PLAIN };
const QUIET: Pen = Pen { shade: GREY, ..PLAIN };

#[derive(Clone, Copy)]
pub(super) struct Pen {
    pub(super) size: f32,
    pub(super) bold: bool,
    pub(super) shade: u8,
    /// The text ends at its x, rather than starting there.
    pub(super) right: bool,
}

pub(super) enum Ink {
    Text {
        x: f32,
        baseline: f32,
        pen: Pen,
        text: String,
    },
    /// As wide as the page's text.
    Bar {
        top: f32,
        height: f32,
        shade: u8,
    },
}

/// A grid with its cells as text.
pub(super) struct Table<'a> {
    pub(super) grid: &'a Grid,
    pub(super) texts: Vec<Vec<String>>,
    pub(super) needs: Vec<Need>,
}

/// Wrapped text, and the x at which it starts or ends.
#[derive(Clone)]
struct Cell {
    x: f32,
    pen: Pen,
    lines: Vec<String>,
}

pub(super) struct Layout<'a, 'f> {
    shaper: &'a mut Shaper<'f>,
    width: f32,
    bottom: f32,
    full: Vec<Vec<Ink>>,
    page: Vec<Ink>,
    y: f32,
    /// The column headers that start each new page.
    headers: Vec<Cell>,
}

pub(super) fn indent(row: &Row, column: usize) -> f32 {
    if column == 1 { row.indent.min(MOST_INDENT) as f32 * BODY } else { 0.0 }
}

fn height(cells: &[Cell]) -> f32 {
    cells.iter().map(|cell| cell.lines.len() as f32 * cell.pen.size * LEADING).fold(BODY * LEADING, f32::max)
}

impl<'a, 'f> Layout<'a, 'f> {
    pub(super) fn new(shaper: &'a mut Shaper<'f>, (width, height): (f32, f32)) -> Self {
        let (width, bottom) = (width - 2.0 * MARGIN, height - MARGIN - FOOTER);
        Self { shaper, width, bottom, full: Vec::new(), page: Vec::new(), y: MARGIN, headers: Vec::new() }
    }

    pub(super) fn pages(
        mut self,
        company: &Company,
        title: &str,
        section: &Section,
        tables: &[Table<'_>],
    ) -> Vec<Vec<Ink>> {
        self.letterhead(company, title);
        self.particulars(section);
        tables.iter().for_each(|table| self.table(table));
        for note in &section.notes {
            self.y += BODY;
            let note = self.cell(note, QUIET, MARGIN, self.width);
            self.write(&[note]);
        }
        let owner = if company.name.is_empty() { String::new() } else { format!("{} \u{b7} ", company.name) };
        self.numbered(&(owner + &section.heading(title)))
    }

    fn letterhead(&mut self, company: &Company, title: &str) {
        let half = self.width / 2.0;
        let title = self.cell(title, Pen { size: 16.0, ..STRONG }, MARGIN, half + 30.0);
        let name =
            self.cell(&company.name, Pen { size: 10.5, right: true, ..STRONG }, MARGIN + half + 40.0, half - 40.0);
        let address =
            self.cell(&company.address.join("\n"), Pen { right: true, ..QUIET }, MARGIN + half + 40.0, half - 40.0);
        self.side_by_side(vec![vec![vec![title]], vec![vec![name], vec![address]]]);
        self.page.push(Ink::Bar { top: self.y + 8.0, height: 0.8, shade: BLACK });
        self.y += 20.0;
    }

    /// The addresses on the left, and the facts beside them.
    fn particulars(&mut self, section: &Section) {
        let facts_x = if section.addresses.is_empty() { 0.0 } else { self.width * 0.63 };
        let room = facts_x / section.addresses.len().max(1) as f32;
        let mut stacks = Vec::new();
        for (at, address) in section.addresses.iter().enumerate() {
            let mut cell = |text: &str, pen| vec![self.cell(text, pen, MARGIN + at as f32 * room, room - 2.0 * GAP)];
            let label = cell(address.label, QUIET);
            let lines = address.lines.iter().enumerate();
            let lines = lines.map(|(at, line)| cell(line, Pen { size: 9.5, bold: at == 0, ..PLAIN }));
            stacks.push([label].into_iter().chain(lines).collect());
        }
        let labels = section.facts.iter().map(|(label, _)| self.shaper.widths(label, false).1 * BODY);
        let label_room = labels.fold(0.0, f32::max).min(self.width / 4.0);
        let value_x = facts_x + label_room + 2.0 * GAP;
        let fact = |(label, value): &(String, String)| {
            let label = self.cell(label, QUIET, MARGIN + facts_x, label_room);
            vec![label, self.cell(value, PLAIN, MARGIN + value_x, self.width - value_x)]
        };
        stacks.push(section.facts.iter().map(fact).collect());
        self.side_by_side(stacks);
    }

    /// Stacks of rows, which all start at the same height.
    fn side_by_side(&mut self, stacks: Vec<Vec<Vec<Cell>>>) {
        let (top, pages, mut lowest) = (self.y, self.full.len(), self.y);
        for stack in stacks {
            if self.full.len() == pages {
                self.y = top;
            }
            stack.iter().for_each(|row| self.write(row));
            lowest = if self.full.len() == pages { lowest.max(self.y) } else { self.y };
        }
        self.y = lowest;
    }

    fn table(&mut self, Table { grid, texts, needs }: &Table<'_>) {
        let widths = columns::widths(needs, self.width);
        let names: Vec<_> = grid.columns.iter().map(|column| column.header.clone()).collect();
        let headers = self.row(grid, &widths, &Row { style: Style::Heading, indent: 0, cells: Vec::new() }, &names);
        let rows: Vec<_> =
            grid.rows.iter().zip(texts).map(|(row, texts)| self.row(grid, &widths, row, texts)).collect();
        self.y += 14.0;
        self.keep(height(&headers) + 6.0 * BODY * LEADING);
        if !grid.caption.is_empty() {
            let caption = self.cell(&grid.caption, STRONG, MARGIN, self.width);
            self.write(&[caption]);
            self.y += 2.0 * PADDING;
        }
        self.headers = headers;
        self.header();
        for (at, (row, cells)) in grid.rows.iter().zip(&rows).enumerate() {
            // A heading stays with what follows it, and a total with what it follows.
            let is_total = |row: &Row| matches!(row.style, Style::Total | Style::Subtotal);
            let next = grid.rows.get(at + 1).filter(|next| row.style == Style::Heading || is_total(next));
            self.keep(height(cells) + next.map_or(0.0, |_| height(&rows[at + 1]) + 2.0 * PADDING) + 2.0 * PADDING);
            let (thickness, shade) = if row.style == Style::Total { (0.7, BLACK) } else { (0.4, HAIRLINE) };
            self.page.push(Ink::Bar { top: self.y, height: thickness, shade });
            self.padded(cells);
        }
        self.headers.clear();
    }

    fn row(&mut self, grid: &Grid, widths: &[f32], row: &Row, texts: &[String]) -> Vec<Cell> {
        let mut x = MARGIN + GAP / 2.0;
        let cell = |(at, text): (usize, &String)| {
            let pen = Pen { bold: row.style != Style::Plain, right: grid.columns[at].decimals.is_some(), ..PLAIN };
            let (left, indent) = (x, indent(row, at));
            x += widths[at];
            self.cell(text, pen, left + indent, widths[at] - GAP - indent)
        };
        texts.iter().enumerate().map(cell).collect()
    }

    fn cell(&mut self, text: &str, pen: Pen, left: f32, room: f32) -> Cell {
        let lines = self.shaper.wrap(text, pen.bold, room / pen.size);
        Cell { x: if pen.right { left + room } else { left }, pen, lines }
    }

    fn header(&mut self) {
        let headers = std::mem::take(&mut self.headers);
        if !headers.is_empty() {
            self.page.push(Ink::Bar { top: self.y, height: height(&headers) + 2.0 * PADDING, shade: BAND });
            self.padded(&headers);
        }
        self.headers = headers;
    }

    fn padded(&mut self, cells: &[Cell]) {
        self.y += PADDING;
        self.write(cells);
        self.y += PADDING;
    }

    /// Writes the cells beside each other, a line at a time, so that even one that is taller than a page is whole.
    fn write(&mut self, cells: &[Cell]) {
        let size = cells.iter().map(|cell| cell.pen.size).fold(BODY, f32::max);
        for line in 0..cells.iter().map(|cell| cell.lines.len()).fold(1, usize::max) {
            self.keep(size * LEADING);
            let baseline = self.y + size;
            let ink = |Cell { x, pen, lines }: &Cell| {
                Some(Ink::Text { x: *x, baseline, pen: *pen, text: lines.get(line)?.clone() })
            };
            self.page.extend(cells.iter().filter_map(ink));
            self.y += size * LEADING;
        }
    }

    /// Starts a page unless this much fits on the present one, or is too much to keep together on any.
    fn keep(&mut self, height: f32) {
        if self.y + height > self.bottom && height < self.bottom / 2.0 {
            self.full.push(std::mem::take(&mut self.page));
            self.y = MARGIN;
            self.header();
        }
    }

    fn numbered(mut self, footer: &str) -> Vec<Vec<Ink>> {
        let pen = Pen { size: 7.5, ..QUIET };
        let footer = self.cell(footer, pen, MARGIN, self.width - 80.0).lines;
        self.full.push(self.page);
        let (count, baseline) = (self.full.len(), self.bottom + FOOTER + 4.0);
        for (number, page) in (1..).zip(&mut self.full) {
            let text = format!("Page {number} of {count}");
            page.push(Ink::Text { x: MARGIN + self.width, baseline, pen: Pen { right: true, ..pen }, text });
            page.extend(footer.first().map(|text| Ink::Text { x: MARGIN, baseline, pen, text: text.clone() }));
        }
        self.full
    }
}
