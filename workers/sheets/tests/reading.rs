//! Files as people save them, read with no knowledge of their columns.

use std::io::{Cursor, Write};

use clerkd_sheets::{DateOrder, DecimalMark, ReadOptions, Reader, Result, Source, workbook_as_text};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};

const CLEAN: &str = "No.,Name,Date,Amount\n007,\"Køge, Café\",2027-01-31,1234.5\n12,Oak,2027-03-04,-2.125\n";
const ROWS: [&str; 3] = ["No.|Name|Date|Amount", "007|Køge, Café|2027-01-31|1234.5", "12|Oak|2027-03-04|-2.125"];

fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<String>> {
    let reader = Reader::open(Source::Bytes(bytes.as_ref()), options)?;
    let mut rows = vec![reader.headers().join("|")];
    reader.read(|row| {
        rows.push(row.cells().collect::<Vec<_>>().join("|"));
        Ok(())
    })?;
    Ok(rows)
}

fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_with(bytes, &ReadOptions::default()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    read_with(bytes, &ReadOptions::default()).unwrap_err().to_string()
}

/// The clean table, off in a corner of the second sheet.
fn workbook() -> Workbook {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Read me").unwrap().write_column(0, 0, ["Exported today", "By Kim"]).unwrap();
    let sheet = workbook.add_worksheet().set_name("Lines").unwrap();
    sheet.write(0, 1, "Order lines").unwrap().write_row(2, 1, ["No.", " Name ", "Date", "Amount"]).unwrap();
    let format = |code| Format::new().set_num_format(code);
    let date = ExcelDateTime::from_ymd(2027, 1, 31).unwrap();
    sheet.write_with_format(3, 1, 7, &format("000")).unwrap().write(3, 2, "Køge, Café").unwrap();
    sheet.write_with_format(3, 3, &date, &format("d/m/yy")).unwrap().write(3, 4, 1_234.500_000_000_000_2).unwrap();
    sheet.write_row(900_000, 1, ["12", "Oak", "4 Mar 2027"]).unwrap().write(900_000, 4, -2.125).unwrap();
    workbook
}

#[test]
fn every_way_of_saving_a_csv_file_gives_the_clean_rows() {
    for file in [
        CLEAN,
        "\u{feff}No.;Name;Date;Amount\r\n007;Køge, Café;31.01.2027;1.234,5\r\n12;Oak;04.03.2027;-2,125\r\n;;;\r\n",
        "No.\tName\tDate\tAmount\r007\tKøge, Café\t1/31/27\t1,234.5\r\r12\tOak\t3/4/27\t(2.125)",
        "sep=|\nNo.|Name|Date|Amount\n=\"007\"|Køge, Café|31-Jan-27|1\u{a0}234,5\n12|Oak|March 4, 2027|2,125-\n",
        "Lines,,,\nExported:,today,noon\n\nNo. , Name,Date,Amount,\n007, \"Køge, Café\", 2027/01/31, 1234.5,\n \n\
         12,Oak,2027/03/04 00:00,-2.125,\nTotal,,,1232.375,\n",
    ] {
        assert_eq!(read(file), ROWS, "{file}");
    }
    assert_eq!(read(encoding_rs::WINDOWS_1252.encode(CLEAN).0), ROWS);
    assert_eq!(read(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), ROWS);
}

#[test]
fn a_workbook_gives_the_same_rows() {
    assert_eq!(read(workbook().save_to_buffer().unwrap()), ROWS);
}

#[test]
fn text_that_only_looks_like_numbers_is_left_alone() {
    let rows = read("Phone;Shelf;Note\n+45 123 456;1.100;1,5\n+45 654 321;01.200;soon\n");
    assert_eq!(rows[1], "+45 123 456|1.100|1,5");
}

#[test]
fn a_column_that_is_headed_as_a_code_stays_as_written() {
    let cell = |header: &str| read(format!("{header};Price\n1.100;2,5\n")).remove(1);
    for header in ["No.", "Item", "ITEM NO", "G/L Account", "Your Ref.", "OrderID", "cost_code", "Varenr.", "Part #"] {
        assert_eq!(cell(header), "1.100|2.5", "{header}");
    }
    for header in ["Quantity", "Item Cost", "No. of Boxes", "Paid", "Cost per Item", "Cost/Item"] {
        assert_eq!(cell(header), "1100|2.5", "{header}");
    }
}

#[test]
fn an_ambiguous_column_is_named_with_the_option_that_settles_it() {
    let (dates, numbers) = ("No.,Due\n1,03/04/2027\n", "No.;Price\n1;1,234\n");
    assert_eq!(
        refusal(dates),
        "row 2, Due: \"03/04/2027\" could be 2027-04-03 or 2027-03-04; give --dates day-first or --dates month-first"
    );
    assert!(refusal(numbers).contains("Price: \"1,234\" could be 1234 or 1.234; give --decimal point or"));
    let options =
        ReadOptions { dates: Some(DateOrder::MonthFirst), decimal: Some(DecimalMark::Comma), ..Default::default() };
    assert_eq!(read_with(dates, &options).unwrap()[1], "1|2027-03-04");
    assert_eq!(read_with(numbers, &options).unwrap()[1], "1|1.234");
    assert!(refusal("No.,Due\n1,13/04/2027\n2,04/13/2027\n").contains("has both \"13/04/2027\" and \"04/13/2027\""));
}

#[test]
fn evidence_far_down_or_in_another_column_settles_a_spelling() {
    assert_eq!(read(format!("No.,Due\n{}2,13/04/2027\n", "1,03/04/2027\n".repeat(5000)))[1], "1|2027-04-03");
    assert_eq!(read("Quantity;Price\n1.200;9,50\n")[1], "1200|9.50");
}

#[test]
fn two_sheets_with_tables_need_a_choice() {
    let mut workbook = workbook();
    workbook
        .add_worksheet()
        .set_name("Old")
        .unwrap()
        .write_row_matrix(0, 0, [["a", "b", "c"], ["1", "2", "3"]])
        .unwrap();
    let bytes = workbook.save_to_buffer().unwrap();
    assert!(refusal(&bytes).contains("\"Lines\", \"Old\" each hold a table; choose one with --sheet"));
    assert_eq!(read_with(&bytes, &ReadOptions { sheet: Some("lines".into()), ..Default::default() }).unwrap(), ROWS);
}

#[test]
fn damaged_files_are_refused_with_the_cause() {
    let whole = workbook().save_to_buffer().unwrap();
    let late_latin = [format!("a,b\n{}", "é,1\n".repeat(70_000)).as_bytes(), b"\xe9,2\n"].concat();
    let endless = format!("a,b\n{}", "x".repeat(2 << 20));
    let files: [(&[u8], _); 10] = [
        (b"", "the file is empty"),
        (b"a;b\n1;\"open\n2;3\n", "row 2 opens a quotation mark that is never closed"),
        (b"a,b\r\n\"two\r\nlines\",2\r\n\r\n3,4,5\r\n", "row 4 has \"5\" in column C"),
        (b"a,b,c\n1,2,3\n4,5", "row 3 has 2 of the 3 cells"),
        (b"a,b,A\n1,2,3\n", "the header \"A\" twice"),
        (b"%PDF\0\x01", "not a table"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password-protected"),
        (&whole[..whole.len() / 2], "the workbook is damaged"),
        (&late_latin, "is not UTF-8"),
        (endless.as_bytes(), "row 2 is longer than 1 MB"),
    ];
    for (file, cause) in files {
        assert!(refusal(file).contains(cause), "{} lacks {cause}", refusal(file));
    }
}

#[test]
fn a_zip_bomb_is_refused_before_it_is_unpacked() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&vec![b' '; 5 << 20]).unwrap();
    assert!(refusal(archive.finish().unwrap().into_inner()).contains("too large when unpacked"));
}

#[test]
fn a_formula_without_a_result_does_not_pass_for_an_empty_cell() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().write_row_matrix(0, 0, [["No.", "Price"], ["1", ""]]).unwrap();
    let formula = Formula::new("=1+1").set_result_typed(rust_xlsxwriter::FormulaResult::Number(7777.0));
    sheet.write_formula(1, 1, formula).unwrap();
    let mut saved = zip::ZipArchive::new(Cursor::new(workbook.save_to_buffer().unwrap())).unwrap();
    let mut stripped = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..saved.len() {
        let part = saved.by_index(index).unwrap();
        stripped.start_file(part.name().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
        stripped.write_all(std::io::read_to_string(part).unwrap().replace("<v>7777</v>", "<v/>").as_bytes()).unwrap();
    }
    assert!(refusal(stripped.finish().unwrap().into_inner()).contains("the formula in B2 has no result"));
}

#[test]
fn a_mangled_file_is_read_in_full_rows_or_refused() {
    let mut random = fastrand::Rng::with_seed(2);
    let originals = [CLEAN.as_bytes().to_vec(), workbook().save_to_buffer().unwrap()];
    for round in 0..1500 {
        let mut bytes = originals[usize::from(round % 10 == 0)].clone();
        for _ in 0..4 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b",;\"\n\r./-:( 09\xe9").unwrap();
        }
        let rows = read_with(bytes, &ReadOptions::default()).unwrap_or_default();
        assert!(rows.iter().all(|row| row.matches('|').count() == rows[0].matches('|').count()), "round {round}");
    }
}

#[test]
fn a_workbook_is_shown_to_a_model_as_bounded_text() {
    let bytes = workbook().save_to_buffer().unwrap();
    let text = workbook_as_text(&bytes, 1000).unwrap();
    assert!(
        text.contains("## Sheet: Lines\n,Order lines\n,No.,Name,Date,Amount\n,007,\"Køge, Café\",2027-01-31,1234.5\n")
    );
    assert!(workbook_as_text(&bytes, 100).unwrap().ends_with("from row 4 on, and any later sheet, is left out.]\n"));
}
