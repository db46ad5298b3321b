//! A key that takes one value, or a list with one for each dimension.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ByDimension<T> {
    One(T),
    /// Never empty.
    Listed(Vec<T>),
}

impl<T: Default> Default for ByDimension<T> {
    fn default() -> Self {
        Self::One(T::default())
    }
}

impl<T: Copy + Ord> ByDimension<T> {
    pub fn values_mut(&mut self) -> &mut [T] {
        match self {
            Self::One(value) => std::slice::from_mut(value),
            Self::Listed(values) => values,
        }
    }

    /// The one value, or the least of the list.
    pub fn least(&self) -> T {
        self.listed().iter().copied().fold(self.of(|| 0), T::min)
    }

    /// Empty if there is one value for all.
    pub fn listed(&self) -> &[T] {
        if let Self::Listed(values) = self { values } else { &[] }
    }

    /// `dimension` is asked only if they differ.
    pub fn of(&self, dimension: impl FnOnce() -> usize) -> T {
        match self {
            Self::One(value) => *value,
            Self::Listed(values) => values[dimension()],
        }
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
        T::deserialize(text.into_deserializer()).map(ByDimension::One)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        let listed = Vec::<T>::deserialize(SeqAccessDeserializer::new(list))?;
        if listed.is_empty() { Err(Error::invalid_length(0, &self)) } else { Ok(ByDimension::Listed(listed)) }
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
