//! How wide the columns of a table are. Numbers never wrap; text does where it must.

use super::fonts::Shaper;
use super::layout::{BODY, GAP, indent};
use crate::report::{Grid, Style};

/// Text up to this wide is kept on one line before any is wrapped, and a word is broken only if it is wider.
const COMFORTABLE: f32 = 150.0;
/// The most that a column gains from spare room, unless it is the widest of text.
const MOST_AIR: f32 = 18.0;

/// What a column needs, in points and with the gap to the next.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) least: f32,
    natural: f32,
    is_text: bool,
}

pub(super) fn needs(grid: &Grid, texts: &[Vec<String>], shaper: &mut Shaper<'_>) -> Vec<Need> {
    let need = |(at, column): (usize, &crate::report::Column)| {
        let (header_word, header) = shaper.widths(&column.header, true);
        let widest = grid.rows.iter().zip(texts).fold(0.0_f32, |widest, (row, texts)| {
            widest.max(shaper.widths(&texts[at], row.style != Style::Plain).1 * BODY + indent(row, at))
        });
        let is_text = column.decimals.is_none();
        let least = if is_text { widest.min(COMFORTABLE) } else { widest };
        let least = least.max((header_word * BODY).min(COMFORTABLE)).max(BODY);
        Need { least: least + GAP, natural: widest.max(header * BODY).max(least) + GAP, is_text }
    };
    grid.columns.iter().enumerate().map(need).collect()
}

/// Widths that fill the `room`, which must hold the least of each.
pub(super) fn widths(needs: &[Need], room: f32) -> Vec<f32> {
    let mut widths: Vec<_> = needs.iter().map(|need| need.least).collect();
    let mut spare = room - widths.iter().sum::<f32>();
    let mut share = |wish: &dyn Fn(usize) -> f32| {
        let mut modest_first: Vec<_> = (0..needs.len()).filter(|at| wish(*at) > 0.0).collect();
        modest_first.sort_by(|one, other| wish(*one).total_cmp(&wish(*other)));
        for (served, at) in modest_first.iter().enumerate() {
            let given = wish(*at).min(spare / (modest_first.len() - served) as f32);
            widths[*at] += given;
            spare -= given;
        }
    };
    let texts = (0..needs.len()).filter(|at| needs[*at].is_text);
    let widest = texts.max_by(|one, other| needs[*one].natural.total_cmp(&needs[*other].natural));
    share(&|at| needs[at].natural - needs[at].least);
    share(&|_| MOST_AIR);
    share(&|at| if widest.is_none_or(|widest| widest == at) { room } else { 0.0 });
    widths
}
