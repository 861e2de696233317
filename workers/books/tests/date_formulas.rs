use chrono::NaiveDate;
use clerkd_books::DateFormula;

fn worked(formula: &str, from: &str) -> Option<String> {
    Some(formula.parse::<DateFormula>().ok()?.from(from.parse().unwrap())?.to_string())
}

#[test]
fn formulas_give_the_dates_that_business_central_gives() {
    let vectors = [
        ("2026-01-15", "14D", "2026-01-29"),
        ("2026-01-15", "1M", "2026-02-15"),
        ("2026-01-15", "CM", "2026-01-31"),
        ("2026-01-15", "cm + 10d", "2026-02-10"),
        ("2026-01-15", "1M+CM", "2026-02-28"),
        ("2026-01-15", "D10", "2026-02-10"),
        ("2026-01-15", "-CM", "2026-01-01"),
        ("2026-01-15", "CW", "2026-01-18"),
        ("2026-01-15", "-1Y", "2025-01-15"),
        ("2026-01-15", "", "2026-01-15"),
        ("2026-01-31", "1M", "2026-02-28"),
        ("1996-05-21", "<CQ+1M-10D>", "1996-07-20"),
        ("1996-05-21", "<-WD2>", "1996-05-14"),
        ("1996-05-21", "<CM+30D>", "1996-06-30"),
    ];
    for (from, formula, to) in vectors {
        assert_eq!(worked(formula, from).as_deref(), Some(to), "{formula} from {from}");
    }
}

#[test]
fn what_is_no_formula_or_leaves_the_calendar_gives_no_date() {
    for formula in ["14", "D", "1X", "D32", "1D+1D+1D+1D", "1D++1D", "1M2", "9999Y", "-"] {
        assert_eq!(worked(formula, "2026-01-15"), None, "{formula}");
    }
}

#[test]
fn any_text_is_refused_or_gives_a_date_that_the_books_can_hold() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["C", "D", "WD", "W", "M", "Q", "Y", "+", "-", "1", "31", "9999", "<", "é", " "];
    for _ in 0..5_000 {
        let formula: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let date = worked(&formula, "2026-01-15").map(|date| date.parse::<NaiveDate>().unwrap());
        assert!(date.is_none_or(|date| ("1753".."9999-13").contains(&&*date.to_string())), "{formula}");
    }
}
