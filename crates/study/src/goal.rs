//! What a design should be best at, and what it may not exceed.

use collsim_base::rounded;
use collsim_machine::{Fabric, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a design should achieve.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    /// What the winner has least of. By default it is `time`.
    #[serde(default)]
    pub minimize: Aim,
    /// When cost or energy is minimized, how much slower than the fastest design the winner may be: 0.03 is 3%. Without
    /// it, any time will do.
    pub within: Option<f64>,
    /// The limits that a design must keep.
    #[serde(default)]
    pub most: Amounts,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    #[default]
    Time,
    Cost,
    Energy,
}

/// What a machine's network takes, as `describe` gives it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Amounts {
    /// The price of all links and switch ports.
    pub cost: Option<f64>,
    /// The watts that they draw all the time.
    pub power_w: Option<f64>,
    /// The sum of all links' one-way rates, in GB/s.
    pub wire_gb_s: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Cost,
    Power,
    Wire,
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Cost, Self::Power, Self::Wire];

    pub fn key(self) -> &'static str {
        ["cost", "power_w", "wire_gb_s"][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["cost", "power", "wire"][self as usize]
    }

    pub fn unit(self) -> &'static str {
        ["", "W", "GB/s"][self as usize]
    }

    pub fn shown(self, amount: f64) -> String {
        let (scale, larger) = [(1e6, "million"), (1e3, "kW"), (1e3, "TB/s")][self as usize];
        let (amount, unit) = if amount >= scale { (amount / scale, larger) } else { (amount, self.unit()) };
        format!("{} {unit}", rounded(amount)).trim_end().into()
    }
}

impl Amounts {
    pub fn of(fabric: &Fabric) -> Self {
        Self { cost: fabric.cost(), power_w: fabric.watts(), wire_gb_s: Some(fabric.wire_gb_s()) }
    }

    pub fn get(&self, resource: Resource) -> Option<f64> {
        [self.cost, self.power_w, self.wire_gb_s][resource as usize]
    }

    pub fn with(mut self, resource: Resource, amount: f64) -> Self {
        *[&mut self.cost, &mut self.power_w, &mut self.wire_gb_s][resource as usize] = Some(amount);
        self
    }

    pub fn each(self) -> impl Iterator<Item = (Resource, f64)> {
        Resource::ALL.into_iter().filter_map(move |resource| Some((resource, self.get(resource)?)))
    }

    /// The largest share that it takes of any of the `limits`. An amount that is not known keeps none.
    pub fn strain(&self, limits: Self) -> f64 {
        limits
            .each()
            .map(|(resource, most)| self.get(resource).map_or(f64::INFINITY, |it| it / most))
            .fold(0.0, f64::max)
    }

    pub fn keeps(&self, limits: Self) -> bool {
        self.strain(limits) <= 1.0 + 1e-9
    }
}

impl Goal {
    pub fn check(&self) -> Result<(), Invalid> {
        if let Some((resource, most)) = self.most.each().find(|(_, most)| !(most.is_finite() && *most > 0.0)) {
            let (key, message) = (resource.key(), format!("a limit is a number above 0, not {most}"));
            return Err(Invalid::new(format!("goal.most.{key}"), message, "raise it, or remove it"));
        }
        match self.within {
            Some(_) if self.minimize == Aim::Time => Err(Invalid::new(
                "goal.within",
                "`within` is the time that a cheaper design may lose",
                r#"write minimize = "cost" or "energy", or remove it"#,
            )),
            Some(within) if !(0.0..=1.0).contains(&within) => {
                Err(Invalid::new("goal.within", format!("within {within} is not between 0 and 1"), "write 0.03 for 3%"))
            }
            _ => Ok(()),
        }
    }
}
