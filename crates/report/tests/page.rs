#![allow(clippy::unwrap_used)]

use collsim_report::{Block, Chart, KeyNumber, Page, Section, Table};
use serde_json::json;

/// A page with `text` in every place that takes text.
fn html(text: &str) -> String {
    let blocks = [
        Block::Paragraph(text.into()),
        Block::plot(Chart { title: text.into(), ..Chart::default() }, text),
        Block::Table(Table::of([json!({text: text, "size_bytes": 2048})]).unwrap()),
        Block::Input { name: text.into(), text: text.into() },
    ];
    let page = Page {
        title: text.into(),
        conclusion: vec![text.into()],
        key_numbers: vec![KeyNumber { value: text.into(), label: text.into() }],
        sections: vec![Section::new(text, blocks)],
    };
    page.html().unwrap()
}

#[test]
fn text_is_never_markup() {
    let escaped = html("<script>\"]]>&");
    assert!(!escaped.contains("<script"));
    assert_eq!(escaped.matches("&lt;script&gt;&quot;]]&gt;&amp;").count(), html("PLAIN").matches("PLAIN").count());
}

#[test]
fn the_conclusion_comes_first_and_every_block_follows_in_order() {
    let html = html("a");
    let parts = ["class=\"conclusion\"", "<dd>a", "<h2>a", "<svg", "<td class=\"number\">2 KiB", "<details>"];
    assert!(parts.map(|part| html.find(part).unwrap()).is_sorted());
}

#[test]
fn the_page_refers_to_nothing_outside_itself() {
    let html = html("a").replace("xmlns=\"http://www.w3.org/2000/svg\"", "").replace("href=\"data:,\"", "");
    for reference in ["://", "href=", "src=", "url(", "@import"] {
        assert!(!html.contains(reference), "{reference}");
    }
}
