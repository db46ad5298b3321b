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

/// Declares an enum whose variants have names, and aliases, in files and on the command line.
#[macro_export]
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        pub enum $enum:ident as $kind:literal {
            $($(#[$variant_meta:meta])* $variant:ident = $name:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $enum {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $enum {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                $(if [$name $(, $alias)*].iter().any(|name| $crate::same_name(name, text)) {
                    return Ok(Self::$variant);
                })+
                Err($crate::unknown_name($kind, text, [$($name),+]))
            }
        }

        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        #[doc(hidden)]
        impl $crate::schemars::JsonSchema for $enum {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($enum).into()
            }

            fn json_schema(_: &mut $crate::schemars::SchemaGenerator) -> $crate::schemars::Schema {
                $crate::schemars::json_schema!({ "enum": [$($name $(, $alias)*),+] })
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
                    $crate::serde::de::Error::custom(format!("{}; {}", error.message(), error.hint().unwrap_or("")))
                })
            }
        }
    };
}
