//! What the integration tests share.
#![allow(dead_code, clippy::unwrap_used)]

pub mod chakra;
pub mod clusters;
pub mod fabrics;
pub mod logs;
pub mod packet_cases;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use collsim_base::{Bytes, Collective, Source};
use collsim_machine::{Catalog, System};
use collsim_sim::{Options, Outcome, Request, simulate};
use proptest::test_runner::{Config, RngSeed};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A file of the data that may not be redistributed. `None`, with a message, where that is absent.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = root().join("../shared").join(path);
    if !path.exists() {
        assert!(std::env::var_os("COLLSIM_REQUIRE_SHARED").is_none(), "{} is absent", path.display());
        eprintln!("skipped: {} is absent", path.display());
    }
    path.exists().then_some(path)
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn catalog() -> Arc<Catalog> {
    static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
        let paths = ["nccl", "gpus", "fused", "systems"]
            .iter()
            .flat_map(|folder| std::fs::read_dir(root().join("configs").join(folder)).unwrap());
        let read = |path: PathBuf| {
            let name = path.strip_prefix(root().join("configs")).unwrap().to_str().unwrap().replace('\\', "/");
            (name, std::fs::read_to_string(path).unwrap())
        };
        let files: Vec<_> = paths.map(|entry| read(entry.unwrap().path())).collect();
        Arc::new(Catalog::new(files.iter().map(|(name, text)| (name.as_str(), text.as_str()))).unwrap())
    });
    CATALOG.clone()
}

pub fn system(text: &str) -> System {
    System::parse("test", &Source::new("test.toml", text), catalog()).unwrap()
}

/// A system file of the project, such as `systems/sip6`.
pub fn config(name: &str) -> System {
    System::parse(name, &Source::read(&root().join(format!("configs/{name}.toml"))).unwrap(), catalog()).unwrap()
}

/// With settings as `--set` takes them.
pub fn with(system: &System, settings: &[&str]) -> System {
    system.with(&settings.iter().map(|text| text.parse().unwrap()).collect::<Vec<_>>()).unwrap()
}

/// The text of one `[[level]]`.
pub fn level(name: &str, topology: &str, shape: &[u32], bandwidth: &str, latency: &str) -> String {
    format!(
        "[[level]]\nname='{name}'\ntopology='{topology}'\nshape={shape:?}\nbandwidth='{bandwidth}'\nlatency='{latency}'\n"
    )
}

pub fn request(system: &System, algorithm: &str, collective: Collective, size: u64) -> Request {
    Request::new(system, collective, Bytes(size), Some(algorithm.parse().unwrap()))
}

pub fn run(system: &System, algorithm: &str, collective: Collective, size: u64) -> Outcome {
    simulate(system, &request(system, algorithm, collective, size), &Options::default()).unwrap()
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// Asserts exit status 2 with all of `words` in the message.
    #[track_caller]
    pub fn refused_with(&self, words: &[&str]) {
        assert!(self.status == 2 && words.iter().all(|word| self.err.contains(word)), "{self:?}");
    }
}

/// An empty folder to run the binary in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split as a shell would; `$ROOT` stands for the project's folder.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_collsim"));
        let words = shlex::split(line).unwrap();
        command.args(words.iter().map(|word| word.replace("$ROOT", root().to_str().unwrap()))).current_dir(&self.0);
        command
    }

    pub fn collsim(&self, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Output { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

pub fn collsim(line: &str) -> Output {
    Folder::new().collsim(line)
}

pub fn number(row: &serde_json::Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no number `{key}` in {row}"))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found} is not {expected}");
}
