//! Real files, read in place from a folder beside the workspace.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::*;

fn folder(name: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(name);
    if !folder.is_dir() {
        eprintln!("skipped: {} is absent", folder.display());
    }
    Some(folder).filter(|folder| folder.is_dir())
}

fn read_file(path: &Path, hints: &Hints) -> Reading {
    read(&Source::read(path).unwrap(), hints).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn samples_give_their_listed_values() {
    let Some(folder) = folder("samples") else { return };
    for listed in csv::Reader::from_path(folder.join("SOURCES.csv")).unwrap().deserialize() {
        let listed: HashMap<String, String> = listed.unwrap();
        let (file, kind) = (&listed["file"], listed["kind"].as_str());
        if ["msccl xml", "astra-sim network yaml"].contains(&kind) {
            continue;
        }
        let hints = Hints { ranks: (kind == "osu").then_some(8), nodes: Some(2), ..Hints::default() };
        let count = match read_file(&folder.join(file), &hints).data {
            Data::Timings(timings) => {
                assert_eq!(timings.runs.len().to_string(), listed["tables"], "{file}");
                assert_eq!(timings.runs.iter().any(|run| run.failure.is_some()), file.contains("failed"), "{file}");
                for (end, row) in [("first", timings.rows().next()), ("last", timings.rows().last())] {
                    let value = |column| listed[&format!("{end}_{column}")].parse::<f64>().ok();
                    let blocks = if file.starts_with("osu_alltoall") { 8 } else { 1 };
                    assert_eq!(row.map(|row| (row.size.0 / blocks) as f64), value("size_bytes"), "{file}");
                    assert_eq!(row.map(|row| row.time.0), value("time_us"), "{file}");
                }
                timings.rows().count()
            }
            Data::Profile(profile) => profile.sites.iter().filter(|site| site.in_aggregate_time).count(),
            Data::Node(node) => node.gpus as usize + if kind == "nvidia-smi topo" { node.nics.len() } else { 0 },
            other => panic!("{file}: {other:?}"),
        };
        assert_eq!(count.to_string(), listed["data_rows"], "{file}");
    }
}

#[test]
fn published_tables_lose_no_row() {
    for folder in ["core", "figures", "figures-training", "more-figures"].into_iter().filter_map(folder) {
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension().is_some_and(|it| it == "csv") && !path.ends_with("index.csv"))
        {
            let count = match read_file(&path, &all_reduce_on(4, 1)).data {
                Data::Timings(timings) => timings.rows().count(),
                Data::StepTrace(rows) => rows.len(),
                Data::PeakMemory(rows) => rows.len(),
                Data::StepTimes(rows) => rows.len(),
                other => panic!("{other:?}"),
            };
            let lines = Source::read(&path).unwrap().text.lines().filter(|line| line.contains(',')).count();
            assert_eq!(count, lines - 1, "{}", path.display());
        }
    }
}

#[test]
fn the_published_manifest_has_920_rows() {
    let Some(core) = folder("core") else { return };
    let Data::Manifest(manifest) = read_file(&core.join("nccl_tests_manifest.txt"), &Hints::default()).data else {
        panic!()
    };
    assert_eq!(manifest.commands.iter().map(|it| it.command.cases(4).unwrap().len()).sum::<usize>(), 920);
}

#[test]
fn the_published_profile_has_three_sites() {
    let Some(core) = folder("core") else { return };
    let Data::Profile(profile) = read_file(&core.join("mpip_allreduce.txt"), &Hints::default()).data else { panic!() };
    assert_eq!(profile.sites.len(), 3);
    for rank in [0, 1] {
        let calls = profile.sites.iter().map(|site| site.ranks[&rank]);
        assert_eq!(calls.fold((0, 0), |(count, sent), it| (count + it.count, sent + it.sent.0)), (31, 188));
    }
}
