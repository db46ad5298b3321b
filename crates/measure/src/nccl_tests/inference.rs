//! Works out the collective, ranks and nodes of a log that does not state them.

use std::ops::RangeInclusive;
use std::path::Path;

use collsim_base::{Collective, OptionName, Result, same_name};

use super::draft::Draft;
use super::row::{Check, Columns, LogRow};
use super::words::{HYPERCUBE, is_unmodelled};
use crate::input::{DataInput, excerpt};
use crate::limits;
use crate::timings::CallFacts;

/// What a run measured.
pub enum Test {
    /// `None` if nothing shows which.
    Modelled(Option<Collective>),
    /// With the reason.
    LeftOut(String),
}

/// The user's option counts only where the log leaves a choice.
pub fn test(draft: &Draft, input: &DataInput) -> Test {
    if let Some(test) = unmodelled_test(draft) {
        return Test::LeftOut(format!("collsim does not model {}_perf", excerpt(test)));
    }
    let (named, evidence) = (draft.test.as_ref().and_then(|test| test.parse().ok()), Evidence::new(draft, input));
    let (None, Some(row)) = (named, draft.rows.first()) else { return Test::Modelled(named) };
    let fitting: Vec<_> = Collective::OF_BUFFERS.iter().copied().filter(|it| evidence.fits(*it, row)).collect();
    let echoed = draft.echoed_test.as_ref().and_then(|test| test.parse().ok());
    let [echoed, hint] =
        [echoed, input.hints.collective].map(|it| it.filter(|it| fitting.is_empty() || fitting.contains(it)));
    let taken = |collective, why| Test::Modelled(evidence.noted(collective, "the collective", why));
    match (&fitting[..], echoed, hint) {
        (&[only], ..) => taken(only, "from the table's columns"),
        (_, Some(echoed), _) => taken(echoed, "from the program named before the run"),
        _ if let Some(named) = named_by_file(input.name(), &fitting) => taken(named, "from the file's name"),
        (.., Some(hint)) => taken(hint, "as it was given, since the log does not name it"),
        ([], ..) => Test::Modelled(None),
        _ => Test::LeftOut(format!(
            "the log does not name its collective, and its table fits {}; pass `{}` with one of these",
            Vec::from_iter(fitting.iter().map(|collective| collective.name())).join(" or "),
            OptionName::Collective
        )),
    }
}

/// The only one of `fitting` in the file's name. The longest name counts, so `all_gather` does not name gather.
fn named_by_file(path: &str, fitting: &[Collective]) -> Option<Collective> {
    let name = Path::new(path).file_name()?.to_str()?;
    let words = Vec::from_iter(name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()));
    let (mut rest, mut named) = (&words[..], Vec::new());
    while !rest.is_empty() {
        let of_length = |length: usize| {
            let start = rest.get(..length)?.concat();
            Collective::OF_BUFFERS.iter().find(|it| same_name(it.name(), &start)).map(|&it| (it, length))
        };
        let found = (1..=3).rev().find_map(of_length);
        named.extend(found.map(|(it, _)| it).filter(|it| fitting.contains(it)));
        rest = &rest[found.map_or(1, |(_, length)| length)..];
    }
    named.first().copied().filter(|first| named.iter().all(|other| other == first))
}

/// The name of the run's test, if collsim has no such collective.
pub fn unmodelled_test(draft: &Draft) -> Option<&str> {
    if let Some(test) = &draft.test {
        return test.parse::<Collective>().is_err().then_some(test);
    }
    // Since all tests have had the same columns, no other has a block for each rank and a busbw that equals its algbw.
    let (has_all_columns, factor) = (draft.columns.is_some_and(|it| it.has_op && it.has_root), bus_factor(&draft.rows));
    let is_hypercube = has_all_columns
        && draft.rows.first().is_some_and(|row| row.op.is_none() && !row.has_root)
        && factor.contains(&1.0)
        && blocks(&draft.rows).is_some_and(|it| it > 1 && !factor.contains(&Collective::AllGather.bus_factor(it)));
    draft.echoed_test.as_deref().filter(|test| is_unmodelled(test)).or(is_hypercube.then_some(HYPERCUBE))
}

/// As much of the setting as the log and the user's options give.
pub fn setting(draft: &Draft, collective: Option<Collective>, input: &DataInput) -> Result<CallFacts> {
    draft.devices.last().map(|last| limits::count("ranks", last.rank.saturating_add(1))).transpose()?;
    let evidence = Evidence::new(draft, input);
    let ranks = evidence.ranks(collective);
    let setting = CallFacts { collective, ranks, nodes: ranks.and_then(|ranks| evidence.nodes(ranks)) };
    Ok(CallFacts { collective, ..setting.or(input.hints) })
}

struct Evidence<'a> {
    draft: &'a Draft,
    input: &'a DataInput<'a>,
    /// One more than the highest rank among the devices.
    listed: Option<u32>,
    blocks: Option<u32>,
    bus_factor: RangeInclusive<f64>,
}

impl<'a> Evidence<'a> {
    fn new(draft: &'a Draft, input: &'a DataInput) -> Self {
        let listed = draft.devices.last().and_then(|last| last.rank.saturating_add(1).try_into().ok());
        Self { draft, input, listed, blocks: blocks(&draft.rows), bus_factor: bus_factor(&draft.rows) }
    }

    /// Whether the test of `collective` could have printed this table, of which `row` is one.
    fn fits(&self, collective: Collective, row: &LogRow) -> bool {
        let columns = self.draft.columns.unwrap_or(Columns::CURRENT);
        let has_all_columns = columns.has_op && columns.has_root;
        let op_fits = match collective {
            Collective::SendRecv => has_all_columns || row.op.is_none(),
            // Where each test had its own heading, only one of these two had an empty redop column.
            Collective::AllGather if !has_all_columns => !columns.has_op,
            Collective::AllToAll if !has_all_columns => columns.has_op && row.op.is_none(),
            _ => row.op.is_some() == collective.reduces(),
        };
        let blocks_fit =
            self.listed == Some(1) || self.blocks.is_none_or(|blocks| (blocks > 1) == collective.has_block_per_rank());
        let bus_factor_fits = match collective {
            Collective::AllReduce => collective.bus_factor(self.listed.unwrap_or(1)) <= *self.bus_factor.end(),
            Collective::SendRecv => self.bus_factor.contains(&1.0),
            _ => true,
        };
        let never_checks_in_place = matches!(collective, Collective::AllToAll | Collective::SendRecv);
        let checks_fit = match row.checks {
            [None | Some(Check::NotRun), _] | [_, None] => true,
            [_, Some(Check::NotRun)] => never_checks_in_place,
            _ => !(never_checks_in_place && columns.counts_wrong),
        };
        op_fits && row.has_root == collective.has_root() && blocks_fit && bus_factor_fits && checks_fit
    }

    fn ranks(&self, collective: Option<Collective>) -> Option<u32> {
        let possible = match self.blocks {
            Some(blocks) if blocks > 1 => Some((blocks..=blocks, "from size over count")),
            _ if collective == Some(Collective::AllReduce) => {
                self.all_reduce_ranks().map(|it| (it, "from busbw over algbw"))
            }
            _ => None,
        };
        let listed = self.listed.filter(|listed| possible.as_ref().is_none_or(|(range, _)| range.contains(listed)));
        match (listed, possible) {
            (Some(listed), _) if listed as usize == self.draft.devices.len() => Some(listed),
            (_, Some((range, why))) if range.start() == range.end() => {
                self.noted(*range.start(), "the rank count", why)
            }
            _ => {
                self.input.hints.ranks.or_else(|| self.noted(listed?, "the rank count", "from the last device listed"))
            }
        }
    }

    /// The counts n for which all-reduce's 2(n-1)/n is the bus factor, if there are any.
    fn all_reduce_ranks(&self) -> Option<RangeInclusive<u32>> {
        let ranks = |factor: f64| 2.0 / (2.0 - factor).max(0.0);
        let range = ranks(*self.bus_factor.start()).ceil() as u32..=ranks(*self.bus_factor.end()).floor() as u32;
        Some(range).filter(|range| !range.is_empty())
    }

    fn nodes(&self, ranks: u32) -> Option<u32> {
        let (devices, hosts) = (&self.draft.devices, self.draft.hosts().count() as u32);
        if devices.len() == ranks as usize {
            return Some(hosts);
        }
        if self.draft.gpus_per_process == Some(ranks) {
            return self.noted(1, "the node count", "since one process drove all GPUs");
        }
        let spans_all = self.draft.hides_no_host(ranks);
        let why = "from the hosts in the shortened list of devices";
        self.input.hints.nodes.or_else(|| self.noted(spans_all.then_some(hosts)?, "the node count", why))
    }

    fn noted<T: std::fmt::Display>(&self, value: T, what: &str, why: &str) -> Option<T> {
        let cause = format_args!("{what} is taken to be {value}, {why}");
        self.input.assume(self.draft.run.line, format_args!("{value} as {what}"), cause);
        Some(value)
    }
}

/// How many times a row's count goes into its size: the ranks, where each has a block, and otherwise 1.
fn blocks(rows: &[LogRow]) -> Option<u32> {
    let block = |row: &LogRow| row.count.saturating_mul(row.dtype.size().0);
    let mut blocks = rows.iter().filter_map(|row| row.size.0.checked_div(block(row)));
    blocks.next().filter(|first| blocks.all(|other| other == *first))?.try_into().ok()
}

/// What busbw over algbw can be, given how each row rounded the two.
fn bus_factor(rows: &[LogRow]) -> RangeInclusive<f64> {
    let rounding = |rate: f64| match rate {
        ..1e3 => 0.00501,
        ..1e4 => 0.0501,
        _ => 0.501,
    };
    let (mut low, mut high) = (0.0, f64::INFINITY);
    for LogRow { algbw, busbw, .. } in rows.iter().filter(|row| row.algbw >= 0.01) {
        low = f64::max(low, (busbw - rounding(*busbw)) / (algbw + rounding(*algbw)));
        high = f64::min(high, (busbw + rounding(*busbw)) / (algbw - rounding(*algbw)));
    }
    low..=high
}
