//! Layouts as people write them.

use std::fmt;
use std::str::FromStr;

use collsim_base::{Error, MAX_RANKS, Result};

use super::{Layout, Pipeline, Recompute};

const NUMBERED: [&str; 9] = ["dp", "tp", "pp", "cp", "ep", "vp", "mb", "fsdp", "zero"];
const RECOMPUTE: [(&str, Recompute); 3] =
    [("noRC", Recompute::None), ("SRC", Recompute::Selective), ("RC", Recompute::Full)];

/// The parts may come in any order. A degree that is left out is 1, and there is no recomputation without `RC`.
impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = |problem: String| {
            Error::new(format!("`{text}` is not a layout: {problem}")).with_hint(
                "write it like dp1-tp2-pp4-cp1-RC; further parts are ep8, vp4, zero0 to zero3, fsdp64, mb2, noSP, zb, dual, and \
                 SRC or noRC for RC",
            )
        };
        let (mut numbers, mut recompute, mut sequence_parallel, mut pipeline) =
            ([None; NUMBERED.len()], None, None, None);
        for part in text.trim().to_lowercase().split(['-', '_']) {
            let numbered = |(index, name)| Some((index, name, part.strip_prefix(name)?.parse::<u32>().ok()?));
            let mode = RECOMPUTE.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(part));
            let repeated = match (part, mode, NUMBERED.into_iter().enumerate().find_map(numbered)) {
                ("sp" | "nosp", ..) => sequence_parallel.replace(part == "sp").is_some(),
                ("zb", ..) => pipeline.replace(Pipeline::ZeroBubble).is_some(),
                ("dual", ..) => pipeline.replace(Pipeline::Dual).is_some(),
                (_, Some((_, mode)), _) => recompute.replace(mode).is_some(),
                (.., Some((_, "zero", 4..))) => return Err(wrong(format!("`{part}` is not zero0 to zero3"))),
                (.., Some((index, "zero", number) | (index, _, number @ 1..))) => {
                    numbers[index].replace(number).is_some()
                }
                _ => return Err(wrong(format!("`{part}` is no known part, or has no number from 1"))),
            };
            if repeated {
                return Err(wrong(format!("`{part}` repeats an earlier part")));
            }
        }
        let [.., micro_batch, sharded, zero] = numbers;
        let [dp, tp, pp, cp, ep, vp, _, sharers, _] = numbers.map(|degree| degree.unwrap_or(1));
        if sharded.is_some() && zero == Some(0) {
            return Err(wrong("fsdp splits what zero0 keeps whole".into()));
        }
        let layout = Self {
            ep,
            vp,
            zero: zero.or(sharded.and(Some(3))).map(|stage| stage as u8),
            copies: sharded.map_or(1, |_| dp),
            micro_batch,
            sequence_parallel: sequence_parallel.unwrap_or(true),
            recompute: recompute.unwrap_or(Recompute::None),
            pipeline: pipeline.unwrap_or(Pipeline::OneFOneB),
            ..Self::plain([dp.saturating_mul(sharers), tp, pp, cp])
        };
        if layout.ranks() > MAX_RANKS { Err(wrong(format!("it has more than {MAX_RANKS} ranks"))) } else { Ok(layout) }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { dp, tp, pp, cp, ep, vp, zero, copies, micro_batch, sequence_parallel, recompute, pipeline } = *self;
        let parts = [
            Some(if copies > 1 { format!("dp{copies}-fsdp{}", dp / copies) } else { format!("dp{dp}") }),
            Some(format!("tp{tp}-pp{pp}-cp{cp}")),
            (ep > 1).then(|| format!("ep{ep}")),
            (vp > 1).then(|| format!("vp{vp}")),
            (pipeline != Pipeline::OneFOneB).then(|| if pipeline == Pipeline::Dual { "dual" } else { "zb" }.into()),
            zero.filter(|&stage| copies == 1 || stage != 3).map(|stage| format!("zero{stage}")),
            micro_batch.map(|sequences| format!("mb{sequences}")),
            (!sequence_parallel).then(|| "noSP".into()),
            RECOMPUTE.into_iter().find(|&(_, mode)| mode == recompute).map(|(name, _)| name.into()),
        ];
        f.pad(&Vec::from_iter(parts.into_iter().flatten()).join("-"))
    }
}

impl serde::Serialize for Layout {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
