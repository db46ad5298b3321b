#![allow(clippy::unwrap_used)]

use collsim_base::{Bytes, Micros, Time};
use collsim_report::{
    Arrangement, Axis, Bar, Chart, FrontPlot, Image, NetworkPlot, NodeMap, Panels, Plot, PlotDesign, PlotLink,
    PlotNode, Scale, Series, Style, Timeline, Win, WinnerMap,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// The given attribute, or else the text, of each element with that tag.
fn found(plot: &impl Plot, tag: &str, attribute: Option<&str>) -> Vec<String> {
    let svg = plot.svg().unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let elements = document.descendants().filter(|node| node.has_tag_name(tag));
    let values = elements.map(|node| attribute.map_or(node.text(), |name| node.attribute(name)));
    values.map(|value| value.unwrap_or_default().trim().into()).collect()
}

fn count(plot: &impl Plot, text: &str) -> usize {
    found(plot, "text", None).iter().filter(|found| *found == text).count()
}

fn chart(group: &str) -> Chart {
    let points = || (10..=20).map(|power| (f64::from(1 << power), f64::from(power * power)));
    Chart {
        x: Axis::new("Size", "", Scale::Bytes),
        y: Axis::time("Time", Scale::Log),
        series: vec![
            Series::new(group, Style::Markers, points()).named("measured"),
            Series::new(group, Style::Line, points()).named("predicted"),
        ],
        ..Chart::default()
    }
}

fn win(case: &str, size: Bytes, winner: &str, margin_pct: f64) -> Win {
    Win { case: case.into(), size, winner: winner.into(), margin_pct: Some(margin_pct) }
}

fn bar(name: &str, start: u64, end: u64) -> Bar {
    Bar { row: name.into(), category: name.into(), start: Time::from_ps(start), end: Time::from_ps(end) }
}

fn map(load: Option<Axis>, nodes: Vec<PlotNode>, links: Vec<PlotLink>) -> NetworkPlot {
    let nodes = Arrangement::Map(NodeMap { nodes, headings: Vec::new() });
    NetworkPlot { title: String::new(), load, nodes, links, notes: Vec::new() }
}

/// Of designs with these costs and times, called `design 0` and so on. The first is on the front.
fn front(points: impl IntoIterator<Item = (f64, f64)>) -> FrontPlot {
    let design = |(category, (cost, time))| PlotDesign {
        name: format!("design {category}"),
        category,
        cost: Some(cost),
        time: Micros(time),
        is_on_front: category == 0,
        is_estimated: false,
    };
    let designs = points.into_iter().enumerate().map(design).collect();
    FrontPlot { title: String::new(), cost: Axis::new("Cost", "", Scale::Close), designs }
}

/// Where the texts that start so are, in CSS pixels and in the order of their words.
fn places(plot: &impl Plot, start: &str) -> Vec<(f64, f64)> {
    let [texts, xs, ys] = [None, Some("x"), Some("y")].map(|attribute| found(plot, "text", attribute));
    let mut all = Vec::from_iter(texts.iter().zip(xs.iter().zip(&ys)).filter(|(text, _)| text.starts_with(start)));
    all.sort();
    let pixels = |text: &String| text.parse::<f64>().unwrap() / 4.0;
    all.into_iter().map(|(_, (x, y))| (pixels(x), pixels(y))).collect()
}

#[test]
fn a_front_names_crowded_designs_in_the_plot_without_overlap() {
    let plot = front((0..24).map(|it| (2e6 + 1e5 * f64::from(it % 3), 1000.0 + f64::from(it * it))));
    let (names, axis) = (places(&plot, "design "), places(&plot, "Cost")[0]);
    assert_eq!(names.len(), 24);
    for (at, a) in names.iter().enumerate() {
        assert!(a.1 < axis.1 - 30.0, "{a:?} is in the legend");
        assert!(names[..at].iter().all(|b| (a.0 - b.0).abs() >= 70.0 || (a.1 - b.1).abs() >= 13.0), "{a:?}");
    }
    assert_eq!(["2.1M", "2100000"].map(|text| count(&plot, text)), [1, 0]);
}

#[test]
fn three_percent_show_beside_a_design_ten_times_as_slow() {
    let names = places(&front([(1.0, 100.0), (2.0, 103.0), (3.0, 1000.0)]), "design ");
    assert!(names[0].1 - names[1].1 > 40.0, "{names:?}");
}

#[test]
fn a_front_accounts_for_every_design() {
    let mut plot = front((0..40).map(|it| (f64::from(50 - it), f64::from(100 + it * it))));
    (plot.designs[30].is_on_front, plot.designs[39].cost) = (true, None);
    let shown = ["design 7", "design 8", "design 30", "the other 30"].map(|text| count(&plot, text));
    assert_eq!(shown, [1, 0, 1, 1]);
    assert!(plot.svg().unwrap().contains("Left out for want of a cost: design 39."));
}

#[test]
fn a_close_logarithmic_axis_has_ticks() {
    let series = vec![Series::new("", Style::Line, [(1.0, 21_000.0), (2.0, 21_630.0)])];
    let chart = Chart { y: Axis::time("Time", Scale::Log), series, ..Chart::default() };
    assert_eq!(["21 ms", "21.3 ms", "21.6 ms"].map(|text| count(&chart, text)), [1, 1, 1]);
}

#[test]
fn a_chart_labels_its_axes_and_lists_a_group_once() {
    for text in ["Size", "1 KiB", "1 MiB", "Time", "100 µs", "200 µs", "ring", "measured", "predicted"] {
        assert_eq!(count(&chart("ring"), text), 1, "{text}");
    }
}

#[test]
fn counts_are_ticked_at_the_data() {
    let series = vec![Series::new("", Style::Line, [(6.0, 100.0), (9.0, 200.0), (36.0, 300.0)])];
    let chart = Chart { x: Axis::new("Nodes", "", Scale::Count), series, ..Chart::default() };
    assert_eq!(["6", "9", "36", "8"].map(|text| count(&chart, text)), [1, 1, 1, 0]);
}

#[test]
fn panels_share_a_legend_only_if_it_is_the_same() {
    let panels = |groups: [&str; 2]| Panels::new("", groups.map(chart));
    assert_eq!(count(&panels(["ring", "ring"]), "measured"), 1);
    assert_eq!(count(&panels(["ring", "tree"]), "measured"), 2);
}

#[test]
fn the_extension_chooses_the_format() {
    let saved = |name: &str| {
        let path = std::path::Path::new(name);
        Image::for_path(path).and_then(|format| chart("ring").image(format))
    };
    assert_eq!(saved("a.svg").unwrap(), chart("ring").svg().unwrap().as_bytes());
    assert_eq!(saved("a.PNG").unwrap(), chart("ring").png().unwrap());
    assert_eq!(image::load_from_memory(&saved("a.png").unwrap()).unwrap().width(), 1720);
    assert_eq!(saved("a.pdf").unwrap_err().hint(), Some("end its name with .svg or .png"));
}

#[test]
fn names_stay_text() {
    let name = "<script>]]>&\u{1}\"";
    let map = WinnerMap { wins: vec![win(name, Bytes(8), name, 1.0)], ..WinnerMap::default() };
    let timeline = Timeline { title: name.into(), bars: vec![bar(name, 0, 1)], leading: &[] };
    let shown = "<script>]]>& \"";
    assert_eq!([count(&chart(name), shown), count(&map, shown), count(&timeline, shown)], [1, 2, 3]);
}

#[test]
fn a_winner_map_shows_margins_and_lists_only_winners() {
    let wins = vec![win("torus", Bytes::kib(4), "ring", 37.6), win("torus", Bytes(8), "lrab", f64::INFINITY)];
    let map = WinnerMap { title: String::new(), contenders: vec!["tree".into(), "ring".into()], wins };
    assert_eq!(["38", "4 KiB", "ring", "lrab", "tree"].map(|text| count(&map, text)), [1, 1, 1, 1, 0]);
}

#[test]
fn only_a_link_that_would_cross_a_node_is_an_arc() {
    let arcs = |ends| {
        let nodes = (0..3).map(|x| PlotNode { x: x.into(), ..PlotNode::default() }).collect();
        let network = map(None, nodes, vec![PlotLink { ends, load: 1.0, ..PlotLink::default() }]);
        found(&network, "polyline", Some("points")).iter().filter(|points| points.split(' ').count() > 2).count()
    };
    assert_eq!([arcs([0, 1]), arcs([2, 0])], [0, 1]);
}

#[test]
fn a_timeline_picks_its_unit_and_stays_small() {
    let bars = (0..100_000).map(|at| bar("stage", at * 100_000, (at + 1) * 100_000)).collect();
    let timeline = Timeline { bars, ..Timeline::default() };
    assert_eq!(count(&timeline, "2 ms"), 1);
    assert!((1000..2000).contains(&found(&timeline, "rect", None).len()));
}

fn awkward_number() -> impl Strategy<Value = f64> + Clone {
    let edges = vec![0.0, -0.0, 1.0, 1.0 + f64::EPSILON, 5e-324, 1e-99, 9e99, f64::MAX, f64::INFINITY, f64::NAN];
    prop_oneof![select(edges), -3.0..1e4, any::<f64>()].boxed()
}

fn axis() -> impl Strategy<Value = Axis> {
    select(vec![Scale::Linear, Scale::Close, Scale::Excess, Scale::Log, Scale::Bytes, Scale::Count])
        .prop_map(|scale| Axis::new("", "", scale))
}

/// Every line and text lies within the image, and the PNG can be made.
fn check(plot: &impl Plot) {
    let view = found(plot, "svg", Some("viewBox")).concat();
    let size: Vec<u32> = view.split(' ').skip(2).map(|length| length.parse().unwrap()).collect();
    let inside = |(x, y): (&str, &str)| x.parse::<u32>().unwrap() <= size[0] && y.parse::<u32>().unwrap() <= size[1];
    for points in found(plot, "polyline", Some("points")) {
        assert!(points.split(' ').filter_map(|point| point.split_once(',')).all(inside), "{points}");
    }
    let [xs, ys] = ["x", "y"].map(|name| found(plot, "text", Some(name)));
    assert!(xs.iter().zip(&ys).all(|(x, y)| inside((x, y))));
    assert!(plot.png().unwrap().starts_with(b"\x89PNG"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..ProptestConfig::default() })]

    #[test]
    fn any_chart_stays_in_its_image(
        (x, y, diagonal) in (axis(), axis(), any::<bool>()),
        points in vec((awkward_number(), awkward_number()), 0..8),
    ) {
        let series = [Style::Line, Style::Dashed, Style::Markers].map(|style| Series::new("a", style, points.clone()));
        check(&Chart { title: String::new(), x, y, series: series.to_vec(), diagonal });
    }

    #[test]
    fn any_front_stays_in_its_image(points in vec((awkward_number(), awkward_number()), 0..30)) {
        check(&front(points));
    }

    #[test]
    fn any_network_stays_in_its_image(
        load in axis(),
        nodes in vec((prop_oneof![awkward_number(), Just(2.0)], 0..3u8, any::<bool>()), 0..6),
        links in vec(([0..6usize, 0..6], awkward_number(), any::<bool>()), 0..12),
    ) {
        let nodes = nodes.into_iter()
            .map(|(x, y, switch)| PlotNode { x, y: y.into(), label: Some("node".into()), switch, has_port: false });
        let links = links.into_iter().map(|(ends, load, dead)| PlotLink { ends, load, dead, ..PlotLink::default() });
        check(&map(Some(load), nodes.collect(), links.collect()));
    }

    #[test]
    fn any_timeline_or_winner_map_stays_in_its_image(
        items in vec(("\\PC{0,200}", select(vec![0, 1, u64::MAX]), any::<u64>(), awkward_number()), 0..4),
    ) {
        let bars = items.iter().map(|(name, start, end, _)| bar(name, *start, *end)).collect();
        check(&Timeline { bars, ..Timeline::default() });
        let wins = items.iter().map(|(name, size, _, margin)| win(name, Bytes(*size), name, *margin)).collect();
        check(&WinnerMap { wins, ..WinnerMap::default() });
    }
}
