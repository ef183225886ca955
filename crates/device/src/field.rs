use heapless::Vec;

use crate::config::fits_a_header;

/// One string of up to `LONGEST` visible ASCII characters, picked out of a JSON object as that
/// streams past.
#[derive(Default)]
pub(crate) struct JsonField<const LONGEST: usize> {
    /// The string that is being read, and in the end the value.
    text: Vec<u8, LONGEST, u16>,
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

/// How much of `"name":` has just gone by in the outermost object.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Field {
    #[default]
    Other,
    Name,
    Value,
}

impl<const LONGEST: usize> JsonField<LONGEST> {
    pub(crate) fn get(&self) -> Option<&[u8]> {
        (self.place == Place::Found).then_some(&self.text)
    }

    pub(crate) fn scan(&mut self, name: &str, byte: u8) {
        match (self.place, byte) {
            (Place::Found, _) => {}
            (Place::InString, b'"') => self.end_string(name),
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

    fn end_string(&mut self, name: &str) {
        let is_usable = !self.is_cut && !self.text.is_empty() && fits_a_header(&self.text);
        let is_found = is_usable && self.field == Field::Value;
        let is_name = is_usable && self.depth == 1 && self.text == name.as_bytes();
        self.place = if is_found { Place::Found } else { Place::BetweenStrings };
        self.field = if is_name { Field::Name } else { Field::Other };
    }
}
