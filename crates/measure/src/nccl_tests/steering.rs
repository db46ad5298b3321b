//! `NCCL_ALGO` and `NCCL_PROTO`, as NCCL's debug output or a run's environment shows them.

use collsim_base::{Collective, NcclAlgorithm, Protocol};

pub const VARIABLES: [&str; 2] = ["NCCL_ALGO", "NCCL_PROTO"];
/// Between a variable's name and its value.
pub const SET_TO: &str = " set by environment to ";

/// The values of [`VARIABLES`], in lower case.
#[derive(Default)]
pub struct NcclVariables([Option<String>; 2]);

impl NcclVariables {
    pub fn read(&mut self, text: &str) {
        let Some((before, after)) = text.split_once(SET_TO) else { return };
        if let Some(name) = VARIABLES.iter().find(|name| before.ends_with(*name)) {
            self.set(name, after.split_whitespace().next().unwrap_or_default().trim_end_matches('.'));
        }
    }

    /// Nothing is kept of any other variable.
    pub fn set(&mut self, name: &str, value: &str) {
        if let Some(index) = VARIABLES.iter().position(|known| *known == name) {
            self.0[index] = Some(value.trim().to_lowercase()).filter(|value| !value.is_empty());
        }
    }

    pub fn algorithm(&self, collective: Collective) -> Option<String> {
        self.0[0]
            .clone()
            .filter(|name| name.parse().is_ok_and(|it: NcclAlgorithm| it.collectives().contains(&collective)))
    }

    pub fn protocol(&self, collective: Collective) -> Option<Protocol> {
        self.0[1].as_ref().filter(|_| !collective.is_point_to_point())?.parse().ok()
    }

    pub fn is_set(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    /// Whether a variable is set to something other than one name that collsim models.
    pub fn leaves_a_choice(&self) -> bool {
        let [algorithm, protocol] = &self.0;
        algorithm.as_ref().is_some_and(|name| name.parse::<NcclAlgorithm>().is_err())
            || protocol.as_ref().is_some_and(|name| name.parse::<Protocol>().is_err())
    }
}
