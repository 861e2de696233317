use std::collections::BTreeMap;

use clerkd_lookup::{Entry, Index, Ranking, Role, Verdict};
use fastrand::Rng;

const NAMES: &[&str] = &[
    "Brie Marcellin",
    "Bäckerei Großmann GmbH",
    "Smørrebrød Hansen A/S",
    "Aunt Edna's Plum Jam",
    "Aunt Edna's Quince Chutney",
    "Harbour Stout",
    "Old Miller's Oatmeal Stout",
    "Tempeh",
    "Smoked Tempeh",
    "Voxtel QL-RP417W Desk Phone",
    "Voxtel QL-RP418W Desk Phone",
    "Hex Bolt M8x40 Zinc",
    "Hex Bolt M8x45 Zinc",
    "Bottle 1.5 l",
    "Bottle 15 l",
    "Northern Freight Services Limited",
    "International Paper Supplies",
    "Dried Cherry",
    "Steel Cable",
    "Oak Table",
    "Waldhonig",
    "Birch Plywood Panel 30 x 60",
    "Cotton Work Shirt XXL",
    "Alkaline Battery AAA",
    "IKS",
    "Молоко Деревенское",
];

fn named(name: &str) -> Entry {
    [(Role::Name, name)].into_iter().collect()
}

fn shop() -> Index<&'static str> {
    let mut index = Index::default();
    NAMES.iter().for_each(|name| index.put(*name, named(name)));
    index
}

fn rank(index: &Index<&'static str>, search: &str) -> (Verdict, Vec<&'static str>) {
    let ranking = Ranking::new(index.search(search, &[]));
    (ranking.verdict, ranking.matches.iter().map(|found| found.found).collect())
}

#[test]
fn a_name_in_another_spelling_is_a_sure_match() {
    let shop = shop();
    for (search, name) in [
        ("brie", "Brie Marcellin"),
        ("Marcellin, Brie", "Brie Marcellin"),
        ("brie marcelin", "Brie Marcellin"),
        ("Baeckerei Grossmann", "Bäckerei Großmann GmbH"),
        ("Ba\u{308}ckerei Großmann", "Bäckerei Großmann GmbH"),
        ("SMOERREBROED HANSEN AS", "Smørrebrød Hansen A/S"),
        ("aunt ednas plum jam", "Aunt Edna's Plum Jam"),
        ("tempeh", "Tempeh"),
        ("qlrp417w", "Voxtel QL-RP417W Desk Phone"),
        ("Voxtel QL RP 418 W", "Voxtel QL-RP418W Desk Phone"),
        ("hex bolts m8 x 45", "Hex Bolt M8x45 Zinc"),
        ("bottle 1,5 l", "Bottle 1.5 l"),
        ("Northern Freight Svcs Ltd.", "Northern Freight Services Limited"),
        ("Intl. Paper Supplies Inc", "International Paper Supplies"),
        ("dried cherries", "Dried Cherry"),
        ("Wald-Honig", "Waldhonig"),
        ("молоко", "Молоко Деревенское"),
    ] {
        let (verdict, names) = rank(&shop, search);
        assert_eq!((verdict, names.first()), (Verdict::Sure, Some(&name)), "{search}");
    }
}

#[test]
fn a_search_that_fits_several_names_is_a_close_call() {
    for search in ["Aunt Edna's", "stout", "voxtel desk phone", "hex bolt"] {
        let ranking = Ranking::new(shop().search(search, &[]));
        assert_eq!(ranking.verdict, Verdict::CloseCall, "{search}");
        assert_eq!(ranking.matches.iter().filter(|found| found.is_close_call).count(), 2, "{search}");
    }
}

#[test]
fn a_neighbour_of_what_was_asked_for_is_never_sure() {
    let shop = shop();
    for search in [
        "Hex Bolt M8x50 Zinc",
        "QL-RP419W",
        "Steel Table",
        "Brie Royal",
        "Bäckerei Großmann AG",
        "Bottle 5 l",
        "GmbH",
        "Birch Plywood Panel 60 x 30",
        "Birch Plywood Panel 60 x 60",
        "Cotton Work Shirt XL",
        "Cotton Work Shirt XXXL",
        "Alkaline Battery AA",
        "Alkaline Battery AAAA",
    ] {
        assert_eq!(rank(&shop, search).0, Verdict::Weak, "{search}");
    }
}

#[test]
fn initials_swapped_letters_and_parts_of_compounds_lead_to_the_name() {
    let shop = shop();
    for (search, name) in [
        ("NFS", "Northern Freight Services Limited"),
        ("Island Kitchen Store", "IKS"),
        ("bire", "Brie Marcellin"),
        ("Honig", "Waldhonig"),
    ] {
        assert_eq!(rank(&shop, search).1.first(), Some(&name), "{search}");
    }
}

#[test]
fn junk_finds_nothing() {
    let shop = shop();
    for search in ["laptop computer", "xyzzy", "Lake View Inter Hotel", "Contoso GmbH", "the", "?!", "", "4711"] {
        assert_eq!(rank(&shop, search), (Verdict::Nothing, vec![]), "{search}");
    }
}

#[test]
fn an_identifier_wins_however_it_is_punctuated_or_padded() {
    let mut shop = shop();
    let identifiers = ["DE 811 222 333", "012345678905", "ap@mill.example"];
    shop.put(
        "mill",
        identifiers.map(|text| (Role::Identifier, text)).into_iter().chain([(Role::Name, "Mill")]).collect(),
    );
    shop.put("decoy", named("DE 811 222 334 mill example 012345678906"));
    for search in ["de811222333", "00012345678905", "AP@Mill.example", "Mill <ap@mill.example>"] {
        let (verdict, names) = rank(&shop, search);
        assert_eq!((verdict, names[0]), (Verdict::Sure, "mill"), "{search}");
    }
}

#[test]
fn a_detail_tells_namesakes_apart() {
    let mut index = Index::default();
    for city in ["Leeds", "York"] {
        index.put(city, [(Role::Name, "Corner Shop"), (Role::Detail, city)].into_iter().collect());
    }
    assert_eq!(rank(&index, "Corner Shop"), (Verdict::CloseCall, vec!["Leeds", "York"]));
    let (verdict, cities) = rank(&index, "Corner Shop, York");
    assert_eq!((verdict, cities[0]), (Verdict::Sure, "York"));
}

fn phrase(rng: &mut Rng) -> String {
    let words =
        ["red", "oak", "table", "tables", "cable", "AB-12", "ab12", "1.5", "Öl", "GmbH", "&", "S.A.", "漢", "\u{1}"];
    let word = |rng: &mut Rng| match rng.u8(..8) {
        0 => (0..rng.usize(1..9)).map(|_| rng.char(..'\u{3000}')).collect(),
        _ => words[rng.usize(..words.len())].to_owned(),
    };
    (0..rng.usize(..5)).map(|_| word(rng)).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_index_with_a_history_answers_like_a_fresh_one() {
    let mut rng = Rng::with_seed(7);
    let (mut worn, mut held) = (Index::default(), BTreeMap::new());
    for _ in 0..3_000 {
        let key = rng.u16(..400);
        if rng.u8(..4) == 0 {
            worn.remove(&key);
            held.remove(&key);
        } else {
            let entry: Entry =
                [Role::Identifier, Role::Name, Role::Detail].map(|role| (role, phrase(&mut rng))).into_iter().collect();
            worn.put(key, entry.clone());
            held.insert(key, entry);
        }
    }
    let mut fresh = Index::default();
    held.into_iter().rev().for_each(|(key, entry)| fresh.put(key, entry));
    for _ in 0..60 {
        let search = phrase(&mut rng);
        let scored = worn.search(&search, &[]);
        assert_eq!(scored, fresh.search(&search, &[]), "{search:?}");
        assert!(scored.iter().all(|(_, score)| (0.0..=1.0).contains(&score.value)), "{search:?}");
    }
}
