//! Levels of switches as one tree: a sample of the members, and the switches that their links really reach.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use collsim_base::Rank;
use collsim_machine::{Fabric, Link, Rails, Tier, Vertex};
use indexmap::IndexMap;

use super::captions;
use super::survey::{LinkSurvey, sample};
use crate::plot::{PartKind, TreePart, TreeRows};
use crate::{Arrangement, NetworkPlot, PlotLink};

/// What a row has room for. A member takes two slots more than it has ports.
const SLOTS: u32 = 120;
const MOST_MEMBERS: u32 = 24;
const MOST_LEAVES: u32 = 32;
const MOST_UPLINKS: u32 = 96;
const MOST_PORTS: u32 = 16;
/// As shares of the width.
const ELLIPSIS_WIDTH: f64 = 0.026;
const WIDEST_MEMBER: f64 = 0.085;

type Span = (f64, f64);

/// A level in the picture. All its groups show the same members and switches.
struct Stage<'a> {
    level: usize,
    tier: &'a Tier,
    /// Of a group: those that routes tell apart, and those drawn, which are fewer where a `radix` lets planes share one.
    logical_switches: u32,
    switches: u32,
    /// Whether more are built than routes tell apart.
    is_merged: bool,
    shown_members: Vec<u32>,
    shown_groups: Vec<(u32, Span)>,
}

/// What a line ends at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum End {
    Port { member: u32, plane: u32 },
    Switch { stage: usize, group: u32, number: u32 },
}

struct Sketch<'a> {
    survey: &'a LinkSurvey<'a>,
    stages: Vec<Stage<'a>>,
    parts: Vec<TreePart>,
    /// Indices into the parts.
    shown: IndexMap<End, usize>,
    lines: Vec<PlotLink>,
    has_bundles: bool,
}

/// Of one `group` of the last of the `levels`.
pub fn network(survey: &LinkSurvey, levels: Range<usize>, group: u32) -> NetworkPlot {
    let stages = Vec::from_iter(levels.clone().map(|level| Stage::new(survey.fabric, level)));
    let mut sketch =
        Sketch { survey, stages, parts: Vec::new(), shown: IndexMap::new(), lines: Vec::new(), has_bundles: false };
    sketch.choose_members(&survey.notable_ranks(levels.clone(), group));
    let members = sketch.divide_width(group);
    let telling = sketch.telling_links();
    sketch.add_members(&members, &telling);
    (0..levels.len()).for_each(|stage| sketch.add_switches(stage, &telling));
    let Sketch { stages, parts, lines, has_bundles, .. } = sketch;
    let has_merged_switches = stages.iter().any(|stage| stage.is_merged);
    NetworkPlot {
        title: captions::title(survey.fabric, levels.clone()),
        load: None,
        notes: captions::notes(&parts, has_bundles, has_merged_switches),
        nodes: Arrangement::Tree(TreeRows { rows: captions::rows(survey.fabric, levels), parts }),
        links: lines,
    }
}

impl<'a> Stage<'a> {
    fn new(fabric: &'a Fabric, level: usize) -> Self {
        let tier = &fabric.tiers()[level];
        let last = Link { level: level as u32, group: 0, plane: tier.planes() - 1, from: 0, to: tier.members };
        let logical_switches = if let [_, Vertex::Switch { plane, .. }] = fabric.ends(last) { plane + 1 } else { 1 };
        let built = fabric.census(level).switches / u64::from(fabric.ranks() / tier.group_ranks());
        let switches = built.clamp(1, logical_switches.into()) as u32;
        let is_merged = built > switches.into();
        Self { level, tier, logical_switches, switches, is_merged, shown_members: Vec::new(), shown_groups: Vec::new() }
    }

    /// The number of the drawn switch that holds a logical one. Those of a rail are kept together.
    fn switch_at(&self, plane: u32) -> u32 {
        let rails = self.tier.switches_below().filter(|_| self.tier.level.rails == Some(Rails::Only)).unwrap_or(1);
        let place = plane % rails * (self.logical_switches / rails) + plane / rails;
        (u64::from(place) * u64::from(self.switches) / u64::from(self.logical_switches)) as u32
    }

    /// Upwards from the members that are shown.
    fn links(&self) -> impl Iterator<Item = Link> {
        let (level, to) = (self.level as u32, self.tier.members);
        let members =
            self.shown_groups.iter().flat_map(|&(group, _)| self.shown_members.iter().map(move |&it| (group, it)));
        members.flat_map(move |(group, from)| {
            (0..self.tier.planes()).map(move |plane| Link { level, group, plane, from, to })
        })
    }
}

impl Sketch<'_> {
    /// The levels take turns to show one more, while the rows have room.
    fn choose_members(&mut self, notable: &[Rank]) {
        let (ports, leaves) = (self.stages[0].tier.planes().min(MOST_PORTS), self.stages[0].switches.min(MOST_PORTS));
        let fits = |counts: &[u32]| {
            let groups: u32 = counts[1..].iter().product();
            groups * counts[0] <= (SLOTS / (ports + 2)).min(MOST_MEMBERS) && groups * leaves <= MOST_LEAVES
        };
        let mut counts = vec![1; self.stages.len()];
        for stage in (0..MOST_MEMBERS).flat_map(|_| 0..self.stages.len()) {
            counts[stage] += 1;
            counts[stage] -= u32::from(counts[stage] > self.stages[stage].tier.members || !fits(&counts));
        }
        for (stage, count) in self.stages.iter_mut().zip(counts) {
            stage.shown_members = sample(stage.tier.members, count, notable.iter().map(|&it| stage.tier.locate(it).1));
        }
    }

    /// Gives each group its span, from the top down, and returns those of the members at the bottom.
    fn divide_width(&mut self, group: u32) -> Vec<(u32, Span)> {
        let mut groups = vec![(group, (0.0, 1.0))];
        for (index, stage) in self.stages.iter_mut().enumerate().rev() {
            stage.shown_groups = std::mem::take(&mut groups);
            for &(group, span) in &stage.shown_groups {
                let (spans, gaps) = spread(&stage.shown_members, stage.tier.members, span);
                let apart = spans.into_iter().map(|span| narrowed(span, if index > 0 { 0.97 } else { 0.88 }));
                groups.extend(stage.shown_members.iter().map(|member| group * stage.tier.members + member).zip(apart));
                // Groups that are left out are missing from every row below.
                let rows = gaps.into_iter().flat_map(|span| (0..=index).map(move |row| (row, span)));
                self.parts.extend(rows.map(|(row, span)| TreePart { kind: PartKind::Ellipsis, row, span }));
            }
        }
        groups
    }

    /// Of each level, among the links of the members shown: the faulty or busiest one, and one of the cut.
    fn telling_links(&self) -> Vec<[End; 2]> {
        let of_stage = |stage: &Stage| {
            [self.survey.most_telling(stage.links()), stage.links().find(|&link| self.survey.is_cut(link))]
        };
        self.stages.iter().flat_map(of_stage).flatten().map(|link| self.ends(link)).collect()
    }

    /// The lower, and the upper.
    fn ends(&self, link: Link) -> [End; 2] {
        let (first, tier) = (self.stages[0].level, self.stages[0].tier);
        self.survey.fabric.ends(link).map(|vertex| match vertex {
            Vertex::Rank(_) => End::Port { member: link.group * tier.members + link.from, plane: link.plane },
            Vertex::Switch { level, group, plane, .. } => {
                let stage = level as usize - first;
                End::Switch { stage, group, number: self.stages[stage].switch_at(plane) }
            }
        })
    }

    fn add(&mut self, end: End, part: TreePart) {
        self.shown.insert(end, self.parts.len());
        self.parts.push(part);
    }

    fn add_members(&mut self, members: &[(u32, Span)], telling: &[[End; 2]]) {
        let (tier, with_ports) = (self.stages[0].tier, self.survey.members_with_ports(self.stages[0].level));
        let wanted =
            telling.iter().filter_map(|ends| if let End::Port { plane, .. } = ends[0] { Some(plane) } else { None });
        let planes = sample(tier.planes(), MOST_PORTS, wanted);
        for &(member, span) in members {
            let (left, right) = narrowed(span, (WIDEST_MEMBER / (span.1 - span.0)).min(1.0));
            let step = (right - left) / planes.len() as f64;
            let kind = PartKind::Member { number: member, has_port: with_ports.contains(&(member % tier.members)) };
            let whole = TreePart { kind, row: 0, span: (left, right) };
            if tier.planes() == 1 {
                self.add(End::Port { member, plane: 0 }, whole);
                continue;
            }
            self.parts.push(whole);
            for (&plane, at) in planes.iter().zip(0u32..) {
                let span = (left + f64::from(at) * step, left + f64::from(at + 1) * step);
                self.add(
                    End::Port { member, plane },
                    TreePart { kind: PartKind::Port { rail: plane as usize }, row: 0, span },
                );
            }
        }
    }

    /// A sample of those that the parts shown below are linked to, and the lines to them.
    fn add_switches(&mut self, stage: usize, telling: &[[End; 2]]) {
        let mut bundles = IndexMap::<[End; 2], Vec<Link>>::new();
        for link in self.stages[stage].links() {
            let ends = self.ends(link);
            if self.shown.contains_key(&ends[0]) {
                bundles.entry(ends).or_default().push(link);
            }
        }
        let mut rails = BTreeMap::<u32, BTreeSet<Option<usize>>>::new();
        for [lower, upper] in bundles.keys() {
            rails.entry(upper.number()).or_default().insert(self.rail(lower));
        }
        let wanted =
            telling.iter().flatten().filter(|end| matches!(end, End::Switch { stage: own, .. } if *own == stage));
        let numbers = self.choose_switches(stage, &bundles, &Vec::from_iter(wanted.map(End::number)));
        for (group, span) in self.stages[stage].shown_groups.clone() {
            let (spans, gaps) = spread(&numbers, self.stages[stage].switches, span);
            let row = stage + 1;
            self.parts.extend(gaps.into_iter().map(|span| TreePart { kind: PartKind::Ellipsis, row, span }));
            for (&number, span) in numbers.iter().zip(spans) {
                let rail = rails.get(&number).filter(|own| own.len() == 1).and_then(|own| *own.first()?);
                self.add(End::Switch { stage, group, number }, TreePart { kind: PartKind::Switch { rail }, row, span });
            }
        }
        let line = |([lower, upper], links): (&[End; 2], &Vec<Link>)| {
            let line = self.survey.line([*self.shown.get(lower)?, *self.shown.get(upper)?], links)?;
            Some(PlotLink { rail: self.rail(lower), ..line })
        };
        let lines = Vec::from_iter(bundles.iter().filter_map(line));
        self.lines.extend(lines);
        self.has_bundles |= bundles.values().any(|links| links.len() > 1);
    }

    /// Switches that hang on the same one below are alike, so each such set shows a few.
    fn choose_switches(&self, stage: usize, bundles: &IndexMap<[End; 2], Vec<Link>>, wanted: &[u32]) -> Vec<u32> {
        let mut first_below = BTreeMap::new();
        bundles.keys().for_each(|[lower, upper]| _ = first_below.entry(upper.number()).or_insert(lower.number()));
        let mut alike = BTreeMap::<u32, Vec<u32>>::new();
        first_below.into_iter().for_each(|(number, below)| alike.entry(below).or_default().push(number));
        let below = self.shown.keys().filter(|end| matches!(end, End::Switch { stage: own, .. } if own + 1 == stage));
        let sets = (alike.len() * self.stages[stage].shown_groups.len()).max(1) as u32;
        let room = (MOST_UPLINKS / below.count().max(1) as u32).min(MOST_PORTS / sets).clamp(2, 8);
        let few = |set: Vec<u32>| {
            let wanted = wanted.iter().filter_map(|number| Some(set.binary_search(number).ok()? as u32));
            Vec::from_iter(sample(set.len() as u32, room, wanted).into_iter().map(|at| set[at as usize]))
        };
        BTreeSet::from_iter(alike.into_values().flat_map(few)).into_iter().collect()
    }

    fn rail(&self, end: &End) -> Option<usize> {
        match self.parts[*self.shown.get(end)?].kind {
            PartKind::Port { rail } => Some(rail),
            PartKind::Switch { rail } => rail,
            PartKind::Member { .. } | PartKind::Ellipsis => None,
        }
    }
}

impl End {
    /// Among its like in its member or group.
    fn number(&self) -> u32 {
        let (Self::Port { plane: number, .. } | Self::Switch { number, .. }) = *self;
        number
    }
}

/// To a `share` of its width, round the same middle.
fn narrowed((left, right): Span, share: f64) -> Span {
    let margin = (1.0 - share) * (right - left) / 2.0;
    (left + margin, right - margin)
}

/// Divides a span among the numbers `shown` of those below `count`, and the gaps where some are left out.
fn spread(shown: &[u32], count: u32, (left, right): Span) -> (Vec<Span>, Vec<Span>) {
    let expected = [0].into_iter().chain(shown.iter().map(|number| number + 1));
    let has_gap_before = Vec::from_iter(expected.zip(shown.iter().chain([&count])).map(|(next, &found)| next != found));
    let gaps = has_gap_before.iter().filter(|&&it| it).count() as f64;
    let gap_width = ELLIPSIS_WIDTH.min((right - left) / (gaps + shown.len() as f64));
    let width = (right - left - gaps * gap_width) / shown.len().max(1) as f64;
    let (mut x, mut spans, mut gaps) = (left, Vec::new(), Vec::new());
    let mut next = |width: f64| {
        x += width;
        (x - width, x)
    };
    for (at, has_gap) in has_gap_before.into_iter().enumerate() {
        gaps.extend(has_gap.then(|| next(gap_width)));
        spans.extend((at < shown.len()).then(|| next(width)));
    }
    (spans, gaps)
}
