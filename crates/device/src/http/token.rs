use heapless::Vec;

use crate::config::fits_a_header;

const LONGEST: usize = 400;

/// The bearer token, picked out of the login's JSON reply as that streams past.
#[derive(Default)]
pub(super) struct Token {
    /// The string that is being read, and in the end the token.
    text: Vec<u8, LONGEST>,
    is_cut: bool,
    place: Place,
    depth: u8,
    field: Field,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    BetweenStrings,
    InString,
    AfterBackslash,
    Found,
}

/// How much of `"token":` has just gone by in the outermost object.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Field {
    #[default]
    Other,
    Name,
    Value,
}

impl Token {
    pub(super) fn get(&self) -> Option<&[u8]> {
        (self.place == Place::Found).then_some(&self.text)
    }

    pub(super) fn scan(&mut self, byte: u8) {
        match (self.place, byte) {
            (Place::Found, _) => {}
            (Place::InString, b'"') => self.end_string(),
            (Place::InString, b'\\') => self.place = Place::AfterBackslash,
            (Place::InString, _) => self.is_cut |= self.text.push(byte).is_err(),
            // Of all that an encoder escapes, a token can hold only the slash (RFC 6750, 2.1).
            (Place::AfterBackslash, _) => {
                self.is_cut |= byte != b'/' || self.text.push(byte).is_err();
                self.place = Place::InString;
            }
            (Place::BetweenStrings, b'"') => {
                self.text.clear();
                self.is_cut = false;
                self.place = Place::InString;
            }
            (Place::BetweenStrings, b':') if self.field == Field::Name => self.field = Field::Value,
            (Place::BetweenStrings, _) if byte.is_ascii_whitespace() => {}
            (Place::BetweenStrings, _) => {
                self.field = Field::Other;
                match byte {
                    b'{' | b'[' => self.depth = self.depth.saturating_add(1),
                    b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
            }
        }
    }

    fn end_string(&mut self) {
        let is_usable = !self.is_cut && !self.text.is_empty() && fits_a_header(&self.text);
        let is_found = is_usable && self.field == Field::Value;
        let is_name = is_usable && self.depth == 1 && self.text == b"token";
        self.place = if is_found { Place::Found } else { Place::BetweenStrings };
        self.field = if is_name { Field::Name } else { Field::Other };
    }
}
