//! A report as Markdown. Numbers have no thousands separators, so that a model can pass them on as they are.

use crate::report::{Grid, Marks, Report, Style};

impl Report {
    pub fn markdown(&self) -> String {
        let mut blocks = Vec::new();
        for section in &self.sections {
            blocks.push(format!("# {}", escaped(&section.heading(&self.title))));
            let addresses =
                section.addresses.iter().map(|address| (address.label.to_owned(), address.lines.join(", ")));
            let facts = addresses.chain(section.facts.iter().cloned());
            let facts = facts.map(|(label, value)| format!("- {}: {}", escaped(&label), escaped(&value)));
            blocks.push(facts.collect::<Vec<_>>().join("\n"));
            blocks.extend(section.notes.iter().map(|note| escaped(note)));
            for grid in &section.grids {
                blocks.extend((!grid.caption.is_empty()).then(|| format!("## {}", escaped(&grid.caption))));
                blocks.push(table(grid));
            }
        }
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }
}

fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let headers = grid.columns.iter().map(|column| escaped(&column.header));
    let rules = grid.columns.iter().map(|column| if column.decimals.is_some() { "--:" } else { "---" }.to_owned());
    let rows = grid.rows.iter().zip(grid.texts(Marks { decimal: '.', thousands: None })).map(|(row, texts)| {
        let mark = |text: &str| if row.style == Style::Plain || text.is_empty() { "" } else { "**" };
        texts.iter().map(|text| escaped(text)).map(|text| format!("{0}{text}{0}", mark(&text))).collect()
    });
    [headers.collect(), rules.collect()].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}

/// The text on one line, and as nothing but text.
fn escaped(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.chars().flat_map(|c| "\\|*_`<[~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
