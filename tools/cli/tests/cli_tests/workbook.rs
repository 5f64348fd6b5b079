//! Excel's limits, on the module itself, since a million records would take too long to mirror.
//! `tools/cli/tests/test_workbook.py` reads the command's workbooks with openpyxl.

#[path = "../../src/output/workbook.rs"]
mod under_test;

use std::io::{Cursor, read_to_string};

use serde_json::json;
use under_test::{LONGEST_CELL, ROWS_PER_SHEET, Workbook};

use crate::support::assert_has;

/// Returns how many cells were cut, and the named files of the workbook.
fn saved<const N: usize>(mut workbook: Workbook, names: [&str; N]) -> (u64, [String; N]) {
    let mut bytes = Vec::new();
    let cut = workbook.save(&mut bytes).unwrap();
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let read = |name| read_to_string(archive.by_name(&format!("xl/{name}.xml")).unwrap()).unwrap();
    (cut, names.map(read))
}

#[test]
fn rows_past_a_sheets_limit_go_on_the_next_under_their_own_header() {
    let mut workbook = Workbook::new(&[], 2);
    workbook.start_section("review", &["rating"]).unwrap();
    for rating in 1..=3 {
        workbook.push([json!(rating)].iter()).unwrap();
    }
    let (_, [book, first, second]) = saved(
        workbook,
        ["workbook", "worksheets/sheet1", "worksheets/sheet2"],
    );
    assert_has(&book, r#"name="review 2""#);
    assert_eq!(
        [&first, &second].map(|sheet| sheet.matches("<row ").count()),
        [3, 2]
    );
    assert_has(&second, "<t>rating</t>");
    assert_has(&second, "<v>3</v>");
}

#[test]
fn text_and_numbers_that_excel_cannot_hold_are_cut_or_kept_as_text() {
    let mut workbook = Workbook::new(&["content", "title", "version"], ROWS_PER_SHEET);
    let (fits, too_long) = ("x".repeat(LONGEST_CELL), "🍜".repeat(LONGEST_CELL / 2 + 1));
    workbook
        .push([json!(fits), json!(too_long), json!(u64::MAX)].iter())
        .unwrap();
    let (cut, [sheet]) = saved(workbook, ["worksheets/sheet1"]);
    assert_eq!(cut, 1);
    assert_has(&sheet, &format!("<t>{fits}</t>"));
    assert_has(
        &sheet,
        &format!("<t>{}…</t>", "🍜".repeat(LONGEST_CELL / 2)),
    );
    assert_has(&sheet, &format!("<t>{}</t>", u64::MAX));
}
