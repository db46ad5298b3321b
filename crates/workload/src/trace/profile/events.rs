//! The events of a profile that a replay needs, picked out as the JSON streams by.

use std::fmt;
use std::hash::BuildHasher;

use collsim_base::{Error, Result};
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::trace::TraceInput;
use crate::trace::input::unreadable;

#[derive(Deserialize)]
pub(super) struct ProfileEvent {
    #[serde(default)]
    pub ph: String,
    #[serde(default)]
    pub cat: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    tid: Value,
    /// In microseconds, as are all times of a profile.
    pub ts: Option<f64>,
    pub dur: Option<f64>,
    pub args: Option<Args>,
}

/// Their types vary between releases.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Args {
    pub correlation: Value,
    pub stream: Value,
    pub wait_on_stream: Value,
    pub wait_on_cuda_event_record_corr_id: Value,
    #[serde(rename = "Input Dims")]
    pub dims: Value,
    #[serde(rename = "Input type")]
    pub types: Value,
    #[serde(rename = "Concrete Inputs")]
    pub arguments: Value,
    #[serde(rename = "Collective name")]
    pub collective: Value,
    #[serde(rename = "In msg nelems")]
    pub inputs: Value,
    #[serde(rename = "Out msg nelems")]
    pub outputs: Value,
    #[serde(rename = "In split size")]
    pub input_splits: Value,
    #[serde(rename = "Out split size")]
    pub output_splits: Value,
    pub dtype: Value,
    #[serde(rename = "Group size")]
    pub group_size: Value,
    #[serde(rename = "Process Group Name")]
    pub group_name: Value,
    #[serde(rename = "Process Group Description")]
    pub group_description: Value,
    #[serde(rename = "Process Group Ranks")]
    pub group_ranks: Value,
    #[serde(rename = "Global rank start")]
    pub first_rank: Value,
    #[serde(rename = "Global rank stride")]
    pub rank_stride: Value,
    #[serde(rename = "Src Rank")]
    pub source: Value,
    #[serde(rename = "Dst Rank")]
    pub target: Value,
}

impl ProfileEvent {
    pub fn thread(&self) -> u64 {
        FxBuildHasher.hash_one(&self.tid)
    }
}

/// The keys beside the events.
#[derive(Default)]
pub(super) struct ProfileHeader {
    pub distributed: Value,
    pub devices: Value,
    pub host: Value,
}

/// Calls `take` with each event.
pub(super) fn read(input: TraceInput, take: &mut dyn FnMut(ProfileEvent) -> Result<()>) -> Result<ProfileHeader> {
    let (name, mut failure) = (input.name.clone(), None);
    let mut take = |event| take(event).map_err(|error| failure = Some(error));
    let mut json = serde_json::Deserializer::from_reader(input.json());
    let header = json.deserialize_map(Profile(&mut take)).and_then(|header| json.end().map(|()| header));
    header.map_err(|cause| match failure {
        Some(error) => error.about(&name),
        None if cause.is_io() => unreadable(&name, &cause.into()),
        None if cause.is_eof() => Error::new(format!("{name} is cut off at line {}", cause.line())),
        None => Error::new(format!("{name} is no whole profile: {cause}")),
    })
}

type Take<'a> = &'a mut dyn FnMut(ProfileEvent) -> Result<(), ()>;

struct Profile<'a>(Take<'a>);
struct Events<'a>(Take<'a>);

impl<'de> Visitor<'de> for Profile<'_> {
    type Value = ProfileHeader;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with `traceEvents`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ProfileHeader, A::Error> {
        let mut header = ProfileHeader::default();
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "traceEvents" => map.next_value_seed(Events(self.0))?,
                "distributedInfo" => header.distributed = map.next_value()?,
                "deviceProperties" => header.devices = map.next_value()?,
                "host_name" => header.host = map.next_value()?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(header)
    }
}

impl<'de> DeserializeSeed<'de> for Events<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Events<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.0(event).map_err(|()| de::Error::custom("stopped"))?;
        }
        Ok(())
    }
}

pub(super) trait WholeNumber {
    /// Also where a tool that saved the file anew wrote 7 as 7.0.
    fn whole(&self) -> Option<u64>;
}

impl WholeNumber for Value {
    fn whole(&self) -> Option<u64> {
        self.as_u64().or_else(|| self.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0).map(|it| it as u64))
    }
}
