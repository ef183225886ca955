//! A DNS server (RFC 1035) for which every name exists.

use std::net::Ipv4Addr;

pub(crate) const PORT: u16 = 53;

const HEADER_LENGTH: usize = 12;
const LONGEST_LABEL: u8 = 63;
const LONGEST_NAME: usize = 255;
const TTL_SECONDS: u32 = 30;

// The header's third byte, then its fourth.
const RESPONSE: u8 = 0x80;
const OPCODE: u8 = 0x78;
const RECURSION_DESIRED: u8 = 0x01;
const RECURSION_AVAILABLE: u8 = 0x80;

const TYPE_A_CLASS_IN: [u8; 4] = [0, 1, 0, 1];
const POINTER_TO_QUESTION: [u8; 2] = [0xc0, HEADER_LENGTH as u8];

/// The name that `query` asks about, and the response: `address` for an A record, and an empty
/// answer for any other type. `None` if it is not a well-formed query with one question.
///
/// The name is in lower case, with no final dot. Bytes that are not printable ASCII are escaped.
pub fn answer_dns(query: &[u8], address: Ipv4Addr) -> Option<(String, Vec<u8>)> {
    let (header, body) = query.split_first_chunk::<HEADER_LENGTH>()?;
    let [id_high, id_low, flags, _, 0, 1, ..] = *header else { return None };
    if flags & (RESPONSE | OPCODE) != 0 {
        return None;
    }
    let (name, name_length) = read_name(body)?;
    let question = body.get(..name_length + TYPE_A_CLASS_IN.len())?;
    let wants_address = question.ends_with(&TYPE_A_CLASS_IN);

    let flags = RESPONSE | flags & RECURSION_DESIRED;
    let mut response = vec![id_high, id_low, flags, RECURSION_AVAILABLE];
    let record_counts = [1, u16::from(wants_address), 0, 0];
    response.extend(record_counts.into_iter().flat_map(u16::to_be_bytes));
    response.extend(question);
    if wants_address {
        response.extend(POINTER_TO_QUESTION);
        response.extend(TYPE_A_CLASS_IN);
        response.extend(TTL_SECONDS.to_be_bytes());
        response.extend(4u16.to_be_bytes());
        response.extend(address.octets());
    }
    Some((name, response))
}

/// The name as text, and its length on the wire. A first name has nothing to be compressed against.
fn read_name(bytes: &[u8]) -> Option<(String, usize)> {
    let bytes = &bytes[..bytes.len().min(LONGEST_NAME)];
    let mut labels = Vec::new();
    let mut rest = bytes;
    loop {
        let (&length, after) = rest.split_first()?;
        match length {
            0 => return Some((labels.join("."), bytes.len() - after.len())),
            1..=LONGEST_LABEL => {
                let (label, after) = after.split_at_checked(length.into())?;
                labels.push(label.to_ascii_lowercase().escape_ascii().to_string());
                rest = after;
            }
            _ => return None,
        }
    }
}
