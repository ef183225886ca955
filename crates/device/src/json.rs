use crate::sensor::Reading;
use crate::wire::Sink;
use crate::{Config, Defect, Transport};

/// In bytes, before escaping.
const LONGEST_NAME: usize = 64;

pub(crate) fn reading(out: &mut Sink<'_>, config: &Config<'_>, reading: Reading) {
    out.put(br#"{"device":""#);
    if config.has(Defect::NoEscaping) {
        out.put(name(config));
    } else {
        escaped(out, name(config));
    }
    // The sign goes apart, since the whole part of -0.50 has none.
    let sign = if reading.temp < 0 { "-" } else { "" };
    let (whole, hundredths) =
        (reading.temp.unsigned_abs() / 100, reading.temp.unsigned_abs() % 100);
    write!(out, r#"","temp":{sign}{whole}.{hundredths:02},"uptime":{}"#, reading.uptime);
    // MQTT has no request key, so the body must let the backend recognise a repeat.
    if config.options.transport == Transport::Mqtt {
        write!(out, r#","seq":{}"#, reading.number);
    }
    out.put(b"}");
}

pub(crate) fn login(out: &mut Sink<'_>, config: &Config<'_>) {
    let secret = u128::from_be_bytes(config.secret);
    write!(out, r#"{{"device":"{}","secret":"{secret:032x}"}}"#, config.id);
}

fn name<'a>(config: &Config<'a>) -> &'a [u8] {
    let mut end = config.name.len().min(LONGEST_NAME);
    if !config.has(Defect::CutsMidLetter) {
        while !config.name.is_char_boundary(end) {
            end -= 1;
        }
    }
    &config.name.as_bytes()[..end]
}

/// RFC 8259, section 7.
fn escaped(out: &mut Sink<'_>, text: &[u8]) {
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.put(&[b'\\', byte]),
            ..0x20 => write!(out, "\\u{byte:04x}"),
            _ => out.put(&[byte]),
        }
    }
}
