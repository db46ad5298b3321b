use collsim_base::{Result, counted};
use collsim_infer::calibrate::Accuracy;
use collsim_report::{Content, Format, Table};
use serde::Serialize;
use serde_json::Value;

use crate::command::Report;
use crate::command::words::mean_error;

/// A calibrated system, its parameters and its errors.
#[derive(Clone, Debug, Serialize)]
pub struct Fit {
    #[serde(flatten)]
    pub(super) findings: Value,
    /// The text of its file.
    pub system: String,
    #[serde(skip)]
    pub(super) parameters: Table,
    /// On the rows that the fit did not see.
    #[serde(skip)]
    pub(super) held_out: Option<Accuracy>,
    #[serde(skip)]
    pub(super) in_words: String,
    /// What goes with the parameters.
    #[serde(skip)]
    pub(super) details: String,
    #[serde(skip)]
    pub(super) shows_parameters: bool,
}

impl Report for Fit {
    fn answer(&self) -> Option<String> {
        Some(match self.held_out {
            Some(unseen) => format!(
                "The calibrated system predicts {} that its fit did not see with {}.",
                counted(unseen.count, "row"),
                mean_error(unseen)
            ),
            None => "No row was held out of the fit, so its error on new rows is not known.".into(),
        })
    }

    fn text(&self) -> Result<Content<'_>> {
        let parameters = || format!("\n{}{}", self.parameters.render(Format::Table), self.details);
        Ok((self.in_words.clone() + &self.shows_parameters.then(parameters).unwrap_or_default()).into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        Ok(self.parameters.content(Format::Csv))
    }
}
