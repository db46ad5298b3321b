//! The cases of htsim in `benches/packets/`, as command lines.

use std::collections::HashMap;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/packets");

pub struct PacketCase(HashMap<String, String>);

pub fn packet_cases() -> Result<Vec<PacketCase>, csv::Error> {
    csv::Reader::from_path(format!("{FOLDER}/cases.csv"))?.deserialize().map(|row| row.map(PacketCase)).collect()
}

impl PacketCase {
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap_or(f64::NAN)
    }

    /// Without its keys for packets, its fidelity and its seeds.
    pub fn replay(&self) -> String {
        format!("replay --format json --system {FOLDER}/{} {FOLDER}/{}", self.text("system"), self.text("traffic"))
    }

    pub fn keys(&self) -> String {
        let pair = |first, second| format!(r#"["{}B","{}B"]"#, self.text(first), self.text(second));
        let of_switches = match self.text("when_full") {
            "pause" => vec![("pause", pair("pause_bytes", "resume_bytes"))],
            _ => vec![
                ("queue", format!("{}B", self.text("queue_bytes"))),
                ("mark", pair("ecn_low_bytes", "ecn_high_bytes")),
            ],
        };
        let named = [
            ("when_full", "when_full"),
            ("control", "control"),
            ("balancer", "load_balancing"),
            ("entropies", "entropies"),
        ];
        let keys = named.map(|(key, column)| (key, self.text(column).to_owned())).into_iter().chain(of_switches);
        Vec::from_iter(keys.map(|(key, value)| format!("--set packets.{key}={value}"))).join(" ")
    }

    /// Of the timed job among the `rows` that `replay` gave.
    pub fn error_pct(&self, rows: &serde_json::Value) -> f64 {
        let mut jobs = rows.as_array().into_iter().flatten();
        let job = jobs.find(|row| self.text("job").is_empty() || row["job"] == self.text("job"));
        100.0 * (job.and_then(|row| row["time_us"].as_f64()).unwrap_or(f64::NAN) / self.number("time_us") - 1.0)
    }

    /// 5%, and three standard errors of the difference of two means over its seeds.
    pub fn allowance_pct(&self) -> f64 {
        5.0 + 300.0 * self.number("time_sd_us") / self.number("time_us") * (2.0 / self.number("seeds")).sqrt()
    }
}
