//! The library's requests and results, as a program outside the project uses them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use collsim::ErrorKind;
use collsim::command::{Caller, Command, Format};
use serde_json::{Value, json};

use crate::common::{Folder, collsim, root};

fn request(name: &str, options: Value) -> collsim::Result<Command> {
    Command::from_json(name, options.as_object().unwrap().clone())
}

fn answer(name: &str, options: Value) -> collsim::Result<Value> {
    Ok(serde_json::from_str(&request(name, options)?.call(&())?.render(Format::Json)?).unwrap())
}

fn switch(ranks: u32) -> Value {
    json!({ "level": [{ "name": "net", "topology": "switch", "shape": [ranks], "bandwidth": "1 GB/s", "latency": "1 us" }] })
}

/// An all-gather round a ring of four.
fn ring(rounds: i64) -> Value {
    let round = |me: i64, it: i64| [json!(["send", me + 1, me - it]), json!(["receive", me - 1, me - it - 1])];
    let steps = |me| Vec::from_iter((0..rounds).flat_map(|it| round(me, it)));
    json!({ "collective": "all_gather", "ranks": Vec::from_iter((0..4).map(steps)) })
}

#[test]
fn the_command_line_and_the_page_stand_on_the_facade_alone() {
    let own = |path: &str| {
        let manifest: toml::Table = std::fs::read_to_string(root().join(path)).unwrap().parse().unwrap();
        Vec::from_iter(
            manifest["dependencies"].as_table().unwrap().keys().filter(|it| it.starts_with("collsim")).cloned(),
        )
    };
    assert_eq!(own("Cargo.toml"), ["collsim-facade", "collsim-serve"]);
    assert_eq!(own("crates/serve/Cargo.toml"), ["collsim-facade"]);
}

#[test]
fn a_request_survives_being_stored() {
    let options =
        json!({ "system": switch(4), "size": [8, "1KiB"], "schedule": ring(3), "set": { "net.latency": "2 us" } });
    let request = request("run", options).unwrap();
    assert_eq!(serde_json::from_str::<Command>(&serde_json::to_string(&request).unwrap()).unwrap(), request);
}

#[test]
fn a_name_a_text_and_a_value_give_one_result() {
    let time =
        |system: Value| answer("run", json!({ "system": system, "size": "64KiB" })).unwrap()[0]["time_us"].clone();
    let forms = [json!(collsim("show --system sip6").out), answer("show", json!({ "system": "sip6" })).unwrap()];
    assert_eq!(forms.map(time), [time(json!("sip6")), time(json!("sip6"))]);
}

#[test]
fn a_sweep_in_memory_equals_one_on_disk() {
    let (folder, study) = (Folder::new(), "system = 'sip6'\nalgorithm = ['lrab', 'ring']\nsize = '1K..8K'\n");
    let on_disk = folder.write("s.toml", study).collsim("sweep s.toml --out results --format json").json();
    assert_eq!(answer("sweep", json!({ "study": study })).unwrap(), on_disk);
}

#[test]
fn a_schedule_as_data_is_proved_and_takes_its_closed_form() {
    // Three rounds of two links and 1,000 bytes.
    let run = |rounds| answer("run", json!({ "system": switch(4), "size": 4000, "schedule": ring(rounds) }));
    assert_eq!(run(3).unwrap()[0]["time_us"], 9.0);
    assert_eq!(run(2).unwrap_err().kind(), ErrorKind::WrongSchedule);
    let is_correct = |rounds| answer("verify", json!({ "schedule": ring(rounds) })).unwrap()["correct"].clone();
    assert_eq!([2, 3].map(is_correct), [false, true]);
}

#[test]
fn errors_have_kinds_and_name_their_option() {
    let failure = |mut options: Value| {
        options["size"] = 8.into();
        answer("run", options).unwrap_err()
    };
    assert_eq!(failure(json!({ "system": "absent/s.toml" })).kind(), ErrorKind::File);
    assert_eq!(failure(json!({ "system": "sip6", "max_connections": 1 })).kind(), ErrorKind::Limit);
    for (key, value) in [("nodes", json!(-1)), ("root", json!(2)), ("nods", json!(2))] {
        let error = failure(json!({ "system": "sip6", key: value }));
        assert_eq!((error.kind(), error.key()), (ErrorKind::Input, Some(key)));
    }
}

#[test]
fn notes_reach_the_caller() {
    let notes = Mutex::new(Vec::new());
    request("run", json!({ "system": "abci-v100", "nodes": 64, "size": 8 })).unwrap().call(&notes).unwrap();
    assert!(notes.into_inner().unwrap().iter().any(|note| note.contains("only 1 to 8 nodes")));
}

/// Cancels at the first news of progress.
#[derive(Default)]
struct Impatient(AtomicBool);

impl Caller for Impatient {
    fn progress(&self, _: &str, share: f64) {
        self.0.fetch_or(share > 0.0, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[test]
fn cancelled_work_writes_no_result_and_a_sweep_resumes() {
    let folder = Folder::new();
    let (system, results) = (folder.path("new.toml"), folder.path("results"));
    let requests = [
        request(
            "calibrate",
            json!({ "files": root().join("validation/v100x4/v100x4.csv"), "gpu": "v100", "out": system }),
        ),
        request("sweep", json!({ "study": "root-position", "out": results })),
        request("train", json!({ "system": "ascend-910b3", "workload": "qwen15-1.8b-8k" })),
        request("validate", json!({})),
    ];
    for request in requests {
        assert_eq!(request.unwrap().call(&Impatient::default()).err().unwrap().kind(), ErrorKind::Cancelled);
    }
    assert!(!system.exists() && !results.join("results.csv").exists());
    let resumed = folder.collsim("sweep root-position --out results --format json");
    assert!(resumed.err.contains("resuming"), "{resumed:?}");
    assert_eq!(resumed.json(), answer("sweep", json!({ "study": "root-position" })).unwrap());
}
