//! What is written on the picture of a tree. Counts are those of the whole system, as `describe` gives them.

use std::ops::Range;

use collsim_machine::{Fabric, Link, Rails};

use crate::plot::{PartKind, TreePart, TreeRow, number};

pub fn title(fabric: &Fabric, levels: Range<usize>) -> String {
    let tiers = &fabric.tiers()[levels.clone()];
    let (first, last) = (&tiers[0], &tiers[tiers.len() - 1]);
    let copies = fabric.ranks() / last.group_ranks();
    let shown = if copies > 1 { format!(" (one of {copies} shown)") } else { String::new() };
    let Some(spine) = tiers.get(1) else {
        let has_rails =
            first.planes() > 1 && fabric.census(levels.start).switches == u64::from(copies) * u64::from(first.planes());
        let rails = if has_rails { format!("{} rails, each ", first.planes()) } else { String::new() };
        return format!("Level {}: {rails}a switch of {}{shown}", first.level.name, first.members);
    };
    let kind = match spine.level.rails {
        None => "",
        Some(Rails::Optimised) => "rail-optimised ",
        Some(Rails::Only) => "rail-only ",
    };
    format!("Level {} to level {}: a {kind}fat tree of {} tiers{shown}", first.level.name, last.level.name, tiers.len())
}

/// From the members up.
pub fn rows(fabric: &Fabric, levels: Range<usize>) -> Vec<TreeRow> {
    let first = &fabric.tiers()[levels.start];
    let noun = *[["rank", "ranks"], ["node", "nodes"]].get(levels.start).unwrap_or(&["member", "members"]);
    let members = TreeRow {
        heading: counted((fabric.ranks() / first.member_ranks).into(), noun),
        detail: format!("{} each", counted(first.planes().into(), ["port", "ports"])),
        links: String::new(),
    };
    let switches = |level: usize| {
        let (tier, census) = (&fabric.tiers()[level], fabric.census(level));
        let names = [["leaf", "leaves"], ["spine", "spines"], ["core", "cores"]];
        let noun = *names.get(level - levels.start).filter(|_| levels.len() > 1).unwrap_or(&["switch", "switches"]);
        let each = |links: u64| number(links as f64 / census.switches.max(1) as f64);
        let up = levels.contains(&(level + 1)).then(|| format!(", {} up", each(fabric.census(level + 1).links)));
        let detail = format!("{} down{} each", each(census.links), up.unwrap_or_default());
        let rate = fabric.sound_bandwidth(Link { level: level as u32, group: 0, plane: 0, from: 0, to: tier.members });
        let links =
            format!("{} that carry {} GB/s each", counted(census.links, ["link", "links"]), number(rate.gb_s()));
        TreeRow { heading: counted(census.switches, noun), detail, links }
    };
    [members].into_iter().chain(levels.clone().map(switches)).collect()
}

pub fn notes(parts: &[TreePart], has_bundles: bool, has_merged_switches: bool) -> Vec<String> {
    let has = |is_so: fn(PartKind) -> bool| parts.iter().any(|part| is_so(part.kind));
    let notes = [
        (has(|it| matches!(it, PartKind::Port { .. })), "Each colour of port is a rail."),
        (has(|it| matches!(it, PartKind::Switch { rail: Some(_) })), "A numbered switch serves only that rail."),
        (has_bundles, "Parallel links share a line."),
        (has_merged_switches, "Switches that are simulated as one share a box."),
        (has(|it| it == PartKind::Ellipsis), "“…” stands for more of the same, whose links are not drawn."),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}

fn counted(count: u64, [one, several]: [&str; 2]) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}
