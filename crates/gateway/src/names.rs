//! Names that go into paths, topics and object keys, and so need no escaping.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Refusal;

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident: $what:literal, $longest:literal, $signs:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Refusal;

            fn try_from(text: String) -> Result<Self, Refusal> {
                check(&text, $what, $longest, $signs).map(|()| Self(text))
            }
        }

        impl FromStr for $name {
            type Err = Refusal;

            fn from_str(text: &str) -> Result<Self, Refusal> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

names! {
    DeviceId: "a device's id", 128, "-_.:";
    /// A kind of data, as devices name it.
    Stream: "a stream's name", 64, "-_.";
    /// By Kafka's rule.
    Topic: "a topic's name", 249, "-_.";
}

fn check(text: &str, what: &str, longest: usize, signs: &str) -> Result<(), Refusal> {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it));
    if is_plain && text.len() <= longest && !matches!(text, "" | "." | "..") {
        return Ok(());
    }
    Err(Refusal::Invalid(format!("{what} is 1 to {longest} letters, digits and `{signs}`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_path() {
        for bad in ["", ".", "..", "a/b", "a b", "a%2f", "цех", "a\n", &"a".repeat(129)] {
            assert!(bad.parse::<DeviceId>().is_err(), "{bad}");
        }
        assert!("00:1b:44:11:3a:b7".parse::<DeviceId>().is_ok());
        assert!("a:b".parse::<Topic>().is_err());
    }
}
