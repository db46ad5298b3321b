#![allow(clippy::unwrap_used)]

use collsim_base::rounded;
use collsim_report::{Content, Format, Table};
use serde::Serialize;
use serde_json::{Value, json};

fn sample() -> Table {
    Table::of([
        json!({"algorithm": "ring", "size_bytes": 1 << 20, "time_us": 12.345678901234}),
        json!({"algorithm": "tree", "size_bytes": 1000, "time_us": 123456.7, "best": true}),
    ])
    .unwrap()
}

#[test]
fn the_terminal_table_is_aligned_and_rounded() {
    let expected = "\
algorithm    size  time_us  best
ring        1 MiB    12.35  -
tree       1000 B   123457  yes
";
    assert_eq!(sample().render(Format::Table), expected);
}

#[test]
fn csv_and_json_keep_every_digit_and_column() {
    let csv = "algorithm,size_bytes,time_us,best\nring,1048576,12.345678901234,\ntree,1000,123456.7,true\n";
    assert_eq!(sample().render(Format::Csv), csv);
    let rows: Value = serde_json::from_str(&sample().render(Format::Json)).unwrap();
    assert_eq!(rows[0], json!({"algorithm": "ring", "size_bytes": 1 << 20, "time_us": 12.345678901234, "best": null}));
}

#[test]
fn columns_follow_field_order_and_can_be_hidden() {
    #[derive(Serialize)]
    struct Row {
        z: u8,
        #[serde(flatten)]
        rest: Value,
        a: f64,
    }
    let table = Table::of([Row { z: 1, rest: json!({"m": 2, "hidden": 3}), a: f64::NAN }]).unwrap();
    assert_eq!(table.without(&["hidden"]).render(Format::Csv), "z,m,a\n1,2,\n");
}

#[test]
fn an_empty_table_keeps_its_header() {
    let table = Table::with_columns(&["a", "b"], Vec::<Value>::new()).unwrap();
    assert_eq!(table.render(Format::Csv), "a,b\n");
    assert_eq!(table.render(Format::Table), "a  b\n");
    assert_eq!(table.render(Format::Json), "[]\n");
    assert_eq!(Table::default().render(Format::Csv), "");
}

#[test]
fn a_row_without_field_names_is_refused() {
    assert!(Table::of([1]).unwrap_err().message().contains("row 1"));
}

#[test]
fn formulas_stay_text_in_csv_and_numbers_stay_numbers() {
    let table = Table::of([json!({"=a": "=1+1", "b": "+1", "c": "-1", "d": "@x", "e": "\tx", "f": -1.5})]).unwrap();
    assert_eq!(table.render(Format::Csv), "'=a,b,c,d,e,f\n'=1+1,'+1,'-1,'@x,'\tx,-1.5\n");
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let table = Table::of([json!({"a\u{7}b": "x\u{1b}[2J\ny"})]).unwrap();
    assert_eq!(table.render(Format::Table), "a b\nx [2J y\n");
}

#[test]
fn rounding_keeps_four_digits() {
    let cases = [(0.0, "0"), (-1.5, "-1.500"), (9.99996, "10.00"), (0.00012344, "0.0001234"), (2e-9, "2.000e-9")];
    for (value, expected) in cases {
        assert_eq!(rounded(value), expected);
    }
}

#[test]
fn rows_that_are_not_held_print_as_a_table_does_and_stop_when_the_reader_does() {
    let row =
        |number: u64| json!({ "name": "宽".repeat(number as usize % 3), "hidden": 1, "size_bytes": number << 10 });
    for format in [Format::Table, Format::Csv, Format::Json] {
        let held = Table::of((0..5).map(row)).unwrap().without(&["hidden"]).render(format);
        assert_eq!(Content::rows(format, &["hidden"], || (0..5).map(row)).text().unwrap(), held);
    }
    let endless = Content::rows(Format::Csv, &[], || (0..).map(row));
    assert_eq!(endless.write_to(&mut &mut [0; 100][..]).unwrap_err().kind(), std::io::ErrorKind::WriteZero);
    let uneven = Content::rows(Format::Csv, &[], || [json!({ "a": 1 }), json!({ "b": 2 })].into_iter());
    assert!(uneven.text().unwrap_err().message().contains("no column `b`"));
}
