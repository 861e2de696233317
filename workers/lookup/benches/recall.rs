//! How often the right record is found in labelled data, and how far each verdict can be trusted.
//!
//! Each argument is a folder with `catalog.csv` (number, name) and `queries.csv` (search, the right numbers
//! separated by `|`). Both have a header row.

use std::path::Path;

use clerkd_lookup::{Index, Ranking, Role, Verdict};

/// The length of a name in the books.
const NAME_LIMIT: usize = 100;

fn main() -> csv::Result<()> {
    let folders: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if folders.is_empty() {
        println!("To measure recall, name a folder that holds catalog.csv and queries.csv.");
    }
    folders.iter().try_for_each(|folder| measure(Path::new(folder)))
}

fn measure(folder: &Path) -> csv::Result<()> {
    let mut index = Index::default();
    for row in csv::Reader::from_path(folder.join("catalog.csv"))?.records() {
        let row = row?;
        let name: String = row[1].chars().take(NAME_LIMIT).collect();
        index.put(row[0].to_owned(), [(Role::Identifier, &row[0]), (Role::Name, &name)].into_iter().collect());
    }
    let mut outcomes = Vec::new();
    for row in csv::Reader::from_path(folder.join("queries.csv"))?.records() {
        let row = row?;
        let ranking = Ranking::new(index.search(&row[0], &[]));
        let place = ranking.matches.iter().position(|found| row[1].split('|').any(|right| right == found.found));
        outcomes.push((ranking.verdict, place.unwrap_or(usize::MAX)));
    }
    let recall = |top| 100.0 * outcomes.iter().filter(|(_, place)| *place < top).count() as f64 / outcomes.len() as f64;
    println!("{}: recall@1 {:.1}%, recall@5 {:.1}%", folder.display(), recall(1), recall(5));
    for verdict in [Verdict::Sure, Verdict::CloseCall, Verdict::Weak, Verdict::Nothing] {
        let places: Vec<_> = outcomes.iter().filter(|outcome| outcome.0 == verdict).map(|outcome| outcome.1).collect();
        let right = places.iter().filter(|&&place| place == 0).count();
        println!("  {verdict:?}: {} searches, the first match right in {right}", places.len());
    }
    Ok(())
}
