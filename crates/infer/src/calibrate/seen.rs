//! Whether a fit has seen the rows that it is judged on.

use collsim_machine::{DataFile, System};
use collsim_measure::Data;
use serde::Serialize;
use strum::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Yes,
    Some,
    No,
}

impl Seen {
    /// Files that only its pool was fitted to count as seen in part.
    pub fn by(system: &System, files: &[(String, Data)]) -> Self {
        let Some(record) = &system.spec().calibration else { return Self::No };
        match [&record.data, &record.pool].map(|fitted| Self::of(files.iter().map(|(_, data)| data), fitted)) {
            [Self::No, Self::Yes | Self::Some] => Self::Some,
            [own, _] => own,
        }
    }

    /// File by file, by their measurements and not their names.
    pub fn of<'a>(files: impl IntoIterator<Item = &'a Data>, fitted: &[DataFile]) -> Self {
        let digests = files.into_iter().map(Data::digest);
        let seen: Vec<_> = digests.map(|digest| fitted.iter().any(|file| file.digest == digest)).collect();
        match (seen.contains(&true), seen.contains(&false)) {
            (true, false) => Self::Yes,
            (true, true) => Self::Some,
            (false, _) => Self::No,
        }
    }
}

/// As the record of a calibration keeps them.
pub(crate) fn recorded(files: &[(String, Data)]) -> Vec<DataFile> {
    let name = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or_default().into();
    files.iter().map(|(path, data)| DataFile { name: name(path), digest: data.digest() }).collect()
}
