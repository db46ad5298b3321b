use std::str::FromStr;

use crate::{Error, Result};

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase)
}

/// Whether two names differ only in letter case and separators, as `AllReduce` and `all_reduce` do.
pub fn same_name(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

/// The error for a `name` that is none of the `known` ones, suggesting the nearest.
pub fn unknown_name<S: AsRef<str>>(kind: &str, name: &str, known: impl IntoIterator<Item = S>) -> Error {
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    let name: String = name.chars().take(80).collect();
    let likeness = |known: &String| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|it| likeness(it) > 0.7);
    let suggestion = nearest.map(|nearest| format!("did you mean `{nearest}`? ")).unwrap_or_default();
    Error::new(format!("unknown {kind} `{name}`")).with_hint(format!("{suggestion}Known: {}", known.join(", ")))
}

/// What a list of names means; `None` if it is the word `all`.
pub fn listed_or_all<T: FromStr<Err = Error>>(names: &[String]) -> Result<Option<Vec<T>>> {
    match names.iter().any(|name| same_name(name, "all")) {
        true if names.len() == 1 => Ok(None),
        true => Err(Error::new("`all` already includes the others").with_hint("give `all` alone, or only names")),
        false => names.iter().map(|name| name.parse()).collect::<Result<_>>().map(Some),
    }
}

/// Lets users name the variants of an enum, in any case and by any of strum's serializations.
#[macro_export]
macro_rules! read_by_name {
    ($enum:ident as $kind:literal) => {
        impl $enum {
            pub const ALL: &'static [Self] = <Self as strum::VariantArray>::VARIANTS;

            pub fn name(self) -> &'static str {
                self.into()
            }
        }

        impl std::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let is_meant =
                    |it: &Self| strum::EnumMessage::get_serializations(it).iter().any(|it| $crate::same_name(it, text));
                let all = Self::ALL.iter().copied();
                all.clone().find(is_meant).ok_or_else(|| $crate::unknown_name($kind, text, all.map(Self::name)))
            }
        }

        #[doc(hidden)]
        impl $crate::schemars::JsonSchema for $enum {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($enum).into()
            }

            fn json_schema(_: &mut $crate::schemars::SchemaGenerator) -> $crate::schemars::Schema {
                let names = Vec::from_iter(Self::ALL.iter().flat_map(strum::EnumMessage::get_serializations));
                $crate::schemars::json_schema!({ "enum": names })
            }
        }

        impl $crate::serde::Serialize for $enum {
            fn serialize<S: $crate::serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> $crate::serde::Deserialize<'de> for $enum {
            fn deserialize<D: $crate::serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                <String as $crate::serde::Deserialize>::deserialize(from)?.parse().map_err(|error: $crate::Error| {
                    $crate::serde::de::Error::custom(error.in_one_line())
                })
            }
        }
    };
}
