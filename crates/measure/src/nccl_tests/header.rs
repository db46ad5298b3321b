//! The lines of a log that describe its run.

use collsim_base::{Blocking, Bytes, Method, Result};

use super::SizeStep;
use super::draft::LoggedDevice;
use crate::input::excerpt;
use crate::{LoggedVersion, limits};

/// The number that follows `key` or `key:`, unless `key` only ends a longer one, as `iters` ends `agg iters`.
fn number_after(words: &[&str], key: &[&str]) -> Option<u64> {
    words.windows(key.len() + 1).enumerate().find_map(|(at, window)| {
        let is_key = window.iter().zip(key).all(|(word, key)| word.trim_end_matches(':') == *key);
        let is_qualified = at.checked_sub(1).is_some_and(|before| matches!(words[before], "warmup" | "agg"));
        if is_key && !is_qualified { window.last()?.parse().ok() } else { None }
    })
}

/// The GPUs of each process and the method, from the line that starts with `nThread`.
pub fn settings(words: &[&str]) -> Result<(u32, Method)> {
    let usual = Method::default();
    let count =
        |key: &[&str], usual| number_after(words, key).map_or(Ok(usual), |it| limits::count(&key.join(" "), it));
    let gpus = u64::from(count(&["nThread"], 1)?) * u64::from(count(&["nGpus"], 1)?);
    let method = Method {
        iterations: count(&["iters"], usual.iterations)?,
        grouped: count(&["agg", "iters"], usual.grouped)?,
        graph_launches: if number_after(words, &["graph"]) == Some(0) { 0 } else { count(&["graph"], 0)? },
        ..usual
    };
    Ok((limits::count("nThread times nGpus", gpus)?, method))
}

/// From `maxBytes 1024 step: 2(factor)` in the same line.
pub fn sweep(words: &[&str]) -> Option<(Bytes, SizeStep)> {
    let step = match words.iter().skip_while(|word| **word != "step:").nth(1)?.split_once('(')? {
        (factor, "factor)") => SizeStep::Multiply(factor.parse().ok()?),
        (bytes, _) => SizeStep::Add(Bytes(bytes.parse().ok()?)),
    };
    Some((Bytes(number_after(words, &["maxBytes"])?), step))
}

/// The mode that a `Blocking Enabled:` line describes.
pub fn blocking(text: &str) -> Blocking {
    if ["untimed", "exclud", "outside"].iter().any(|word| text.contains(word)) {
        Blocking::WaitAndUntimedBarrier
    } else if text.contains("barrier") && !text.contains("no barrier") {
        Blocking::WaitAndBarrier
    } else {
        Blocking::Wait
    }
}

/// From `Rank 0 Group 0 Pid 42 on node1 device 0 [0000:1a:00] NVIDIA H100`.
pub fn device(words: &[&str]) -> Option<LoggedDevice> {
    let rank = number_after(words, &["Rank"])?;
    let at = words.windows(3).position(|three| three[0] == "on" && three[2] == "device")?;
    let name =
        words.iter().skip(at + 4).skip_while(|word| word.starts_with('[')).copied().collect::<Vec<_>>().join(" ");
    Some(LoggedDevice {
        rank,
        group: number_after(words, &["Group"]).unwrap_or_default(),
        host: excerpt(words[at + 1]).into(),
        gpu: excerpt(&name).into(),
    })
}

/// From `nccl-library=22807`, `NCCL version 2.22.3+cuda12.2` or `RCCL version : 2.22.3-HEAD`.
pub fn version(text: &str) -> Option<LoggedVersion> {
    let (_, rest) = text.split_once("ccl-library=").or_else(|| text.split_once("CCL version"))?;
    version_at_start(rest.trim_start_matches([' ', '\t', ':']))
}

pub fn version_at_start(text: &str) -> Option<LoggedVersion> {
    let digits = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    match digits.splitn(4, '.').map(str::parse).collect::<Result<Vec<_>, _>>().ok()?[..] {
        [code] => Some(version_from_code(code)),
        [major, minor, patch] => Some(LoggedVersion { major, minor, patch }),
        _ => None,
    }
}

/// NCCL's version as one number, which gained a digit at 2.9.
pub fn version_from_code(code: u32) -> LoggedVersion {
    let scale = if code < 10_000 { 1_000 } else { 10_000 };
    LoggedVersion { major: code / scale, minor: code % scale / 100, patch: code % 100 }
}
