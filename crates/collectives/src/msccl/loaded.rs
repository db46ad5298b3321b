//! A file as an algorithm, and whether that is right.

use collsim_base::{Bytes, Error, Rank, Result, Source};

use crate::msccl::{read, steps};
use crate::schedule::algorithms::Custom;
use crate::schedule::{CollectiveCall, Correctness, Hierarchy, verify_watched};

/// The algorithm in a file, which may be wrong.
pub struct Loaded {
    pub algorithm: Custom,
    pub ranks: Rank,
    /// Why a real runtime would refuse the file, or leave it unused.
    pub obstacles: Vec<String>,
    /// Why it cannot run to its end, with the place.
    stall: Option<Error>,
}

impl Loaded {
    pub fn read(source: &Source) -> Result<Self> {
        if source.text.trim_start().starts_with('{') {
            let (algorithm, ranks) = steps::read(source)?;
            return Ok(Self { algorithm, ranks, obstacles: Vec::new(), stall: None });
        }
        let program = read(source)?;
        let (stall, ranks) = (program.check_progress(source).err(), program.ranks());
        let obstacles = [program.liberties.clone(), program.obstacles()].concat();
        Ok(Self { algorithm: program.into_algorithm(), ranks, obstacles, stall })
    }

    /// The messages that it takes, or else its flaw. An error means that it could not be checked.
    pub fn prove(&self, size: Bytes, root: Rank, watch: &dyn Fn(f64) -> Result<()>) -> Result<Result<u64, Error>> {
        if root >= self.ranks {
            return Err(Error::new(format!("there is no rank {root} among {} to be the root", self.ranks)));
        }
        if let Some(stall) = &self.stall {
            return Ok(Err(stall.clone()));
        }
        let call = CollectiveCall::new(self.algorithm.collectives()[0], self.ranks, size, root);
        Ok(match verify_watched(&self.algorithm.schedule(call, &Hierarchy::flat(self.ranks))?, watch)? {
            Correctness::Correct { messages } => Ok(messages),
            Correctness::Wrong(flaw) if call.collective.has_root() => {
                Err(Error::new(flaw.to_string()).with_hint(format!("the file names no root, and rank {root} is taken")))
            }
            Correctness::Wrong(flaw) => Err(Error::new(flaw.to_string())),
        })
    }

    /// Refuses one that is shown to be wrong.
    pub fn unless_wrong(self, root: Rank) -> Result<Custom> {
        match self.prove(Bytes::mib(1), root, &|_| Ok(())) {
            Ok(Err(flaw)) => Err(flaw.about(format!("`{}` is wrong", self.algorithm.name()))),
            _ => Ok(self.algorithm),
        }
    }

    /// Refuses only one that cannot run to its end.
    pub fn unless_stalled(self) -> Result<Custom> {
        self.stall.map_or(Ok(self.algorithm), Err)
    }
}
