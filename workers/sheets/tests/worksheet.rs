//! The sheet that agents fill in, read back from the workbook that it becomes.

use std::io::Cursor;

use calamine::{Data, Range, Reader, Xlsx};
use clerkd_sheets::{Sheet, Stored};

fn saved(sheet: &Sheet) -> Range<Data> {
    Xlsx::new(Cursor::new(sheet.to_xlsx().unwrap())).unwrap().worksheet_range("Sheet1").unwrap()
}

fn result_of(formula: &str) -> String {
    let mut sheet = Sheet::default();
    for (row, cells) in (1..).zip([["oak", "0.1", "2"], ["elm", "0.2", "3"], ["Oak", "1.005", "n/a"]]) {
        for (column, value) in ["A", "B", "C"].into_iter().zip(cells) {
            sheet.set(&format!("{column}{row}"), value).unwrap();
        }
    }
    assert_eq!(sheet.set("E1", formula).unwrap(), Stored::Formula, "{formula}");
    saved(&sheet).get_value((0, 4)).map(Data::to_string).unwrap_or_default()
}

#[test]
fn numbers_are_numbers_and_identifiers_stay_text() {
    let stored = |value| Sheet::default().check("b3", value).unwrap();
    for number in ["12.5", "-7", "0", "0.25", "5701234567890", "0.33333333333333333"] {
        assert_eq!(stored(number), Stored::Number, "{number}");
    }
    for text in ["00123", "1234567890123456", "+4512345678", "1,234", "1E5", "NaN", "-", ".", "1_0", "@SUM(A1)"] {
        assert_eq!(stored(text), Stored::Text, "{text}");
    }
}

#[test]
fn formulas_are_saved_with_their_results() {
    for (formula, expected) in [
        ("=B1+B2-0.3", "0"),
        ("=sum(B1:B3, 1)", "2.305"),
        ("=SUM(B:B)", "1.305"),
        ("=ROUND(B3,2)", "1.01"),
        ("=ROUNDUP(1/3*3,0)&ROUNDDOWN(1/3*3,0)&ROUND(1250,-2)", "111300"),
        ("=-2^2+50%*2", "5"),
        ("=MOD(-7,3)", "2"),
        ("=AVERAGE(C1:C3)", "2.5"),
        ("=COUNT(A1:C3)&\"/\"&COUNTA(A1:C4)", "5/9"),
        ("=IF(AND(A1=A3,NOT(B1>B2)),\"same \"\"tree\"\"\",1/0)", "same \"tree\""),
        ("=1/0", "#DIV/0!"),
        ("=IFERROR(A1+1,\"none\")", "none"),
        ("=SUMIF(A1:A3,\"oak\",B1:B3)", "1.105"),
        ("=COUNTIF(B1:B3,\">=0.2\")", "2"),
        ("=SUMIFS(B1:B3,A1:A3,\"<>elm\",B1:B3,\"<1\")", "0.1"),
        ("=SUMPRODUCT(B1:B3,C1:C3)", "0.8"),
        ("=SUMPRODUCT((A1:A3=\"oak\")*B1:B3)", "1.105"),
        ("=VLOOKUP(\"ELM\",A1:C3,3,FALSE)", "3"),
        ("=VLOOKUP(\"ash\",A1:C3,3,0)", "#N/A"),
        ("=INDEX(B1:B3,MATCH(\"elm\",A1:A3,0))", "0.2"),
        ("=UPPER(LEFT(A1,2))&MID(A2,2,5)&RIGHT(A3)&LEN(TRIM(\" a  b \"))", "OAlmk3"),
        ("=MAX(B1:B3)>MIN(C1:C3)", "false"),
    ] {
        assert_eq!(result_of(formula), expected, "{formula}");
    }
}

#[test]
fn a_result_that_only_excel_can_work_out_is_empty_and_never_zero() {
    for formula in ["=TODAY()", "=IFERROR(TEXT(B1,\"0\"),0)", "=SUM(B1,YEAR(B2))", "=COUNTIF(A1:A3,\"o*\")", "=10^40"] {
        assert_eq!(result_of(formula), "", "{formula}");
    }
}

#[test]
fn whatever_could_reach_outside_the_sheet_stays_text() {
    let deep = format!("={}1{}", "(".repeat(100), ")".repeat(100));
    let outside = ["=cmd|'/c calc'!A0", "=HYPERLINK(\"x\")", "=1+webservice(A1)", "=[1]Sheet1!A1", "=INDIRECT(A1)"];
    for value in outside.into_iter().chain(["=Other!A1", "=name", "=SUM(1;2)", "=ROUND(1)", "=", &deep]) {
        let mut sheet = Sheet::default();
        assert!(matches!(sheet.set("A1", value).unwrap(), Stored::NotAFormula(_)), "{value}");
        assert_eq!(saved(&sheet)[(0, 0)], Data::String(value.into()));
    }
}

#[test]
fn a_long_chain_is_worked_out_and_a_circle_is_shown_as_text() {
    let mut sheet = Sheet::default();
    for row in 1..=10_000 {
        sheet.set(&format!("A{row}"), &format!("=A{}+1", row + 1)).unwrap();
    }
    sheet.set("B1", "=B2").unwrap();
    sheet.set("B2", "=SUM(B1:B2)").unwrap();
    let cells = saved(&sheet);
    assert_eq!([&cells[(0, 0)], &cells[(0, 1)]], [&Data::Float(10_000.0), &Data::String("=B2".into())]);
}

#[test]
fn a_wrong_cell_or_an_overlong_value_is_refused() {
    for cell in ["", "A0", "3B", "XFE1", "A1048577", "A1:B2", "Æ1"] {
        assert!(Sheet::default().set(cell, "1").unwrap_err().to_string().contains("is not a cell"), "{cell}");
    }
    assert!(Sheet::default().set("A1", &"x".repeat(32_768)).unwrap_err().to_string().contains("at most 32767"));
}

#[test]
fn any_jumble_of_formula_parts_can_be_saved() {
    let parts: Vec<_> =
        "A1 B2 A1:B3 A:B 0 -1 1E28 2.5 \"é\" \" + - * / ^ & % < = ( ) ) , , SUM( IF( MID( ROUND( INDEX( MOD("
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut sheet = Sheet::default();
    for row in 1..20_000 {
        let formula: String = (0..random.usize(1..8)).map(|_| parts[random.usize(..parts.len())]).collect();
        sheet.set(&format!("A{}", row % 500 + 1), &format!("={formula}")).unwrap();
        if row % 500 == 0 {
            assert!(saved(&sheet).height() >= 490);
        }
    }
}
