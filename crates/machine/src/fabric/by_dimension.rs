//! A key that takes one value, or a list with one for each dimension.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Default)]
pub struct ByDimension<T> {
    least: T,
    listed: Vec<T>,
}

impl<T> From<T> for ByDimension<T> {
    fn from(least: T) -> Self {
        Self { least, listed: Vec::new() }
    }
}

impl<T: Copy> ByDimension<T> {
    /// `scale` must keep the values' order.
    pub(crate) fn map(&self, scale: impl Fn(T) -> T) -> Self {
        Self { least: scale(self.least), listed: self.listed.iter().copied().map(scale).collect() }
    }

    /// The one value, or the least of the list.
    pub fn least(&self) -> T {
        self.least
    }

    /// Empty if there is one value for all.
    pub fn listed(&self) -> &[T] {
        &self.listed
    }

    /// `dimension` is asked only if they differ.
    pub(crate) fn of(&self, dimension: impl FnOnce() -> usize) -> T {
        if self.listed.is_empty() { self.least } else { self.listed[dimension()] }
    }
}

impl<'de, T: Deserialize<'de> + Copy + Ord> Deserialize<'de> for ByDimension<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(OneOrList(PhantomData))
    }
}

/// An untagged enum would lose the value's own message.
struct OneOrList<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Copy + Ord> Visitor<'de> for OneOrList<T> {
    type Value = ByDimension<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value with its unit, or a list with one for each dimension")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        T::deserialize(text.into_deserializer()).map(ByDimension::from)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        let listed = Vec::<T>::deserialize(SeqAccessDeserializer::new(list))?;
        let least = listed.iter().copied().min().ok_or_else(|| Error::invalid_length(0, &self))?;
        Ok(ByDimension { least, listed })
    }
}

impl<T: JsonSchema> JsonSchema for ByDimension<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}ByDimension", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}
