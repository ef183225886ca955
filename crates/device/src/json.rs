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
    out.put(br#"","temp":"#);
    temperature(out, config, reading.temp);
    write!(out, r#","uptime":{}"#, reading.uptime);
    // MQTT has no request key, so the body must let the backend recognise a repeat.
    if config.options.transport == Transport::Mqtt {
        write!(out, r#","seq":{}"#, reading.number);
    }
    if config.options.padding > 0 {
        out.put(br#","pad":""#);
        out.repeat(b'x', config.options.padding as usize);
        out.put(b"\"");
    }
    out.put(b"}");
}

pub(crate) fn login(out: &mut Sink<'_>, config: &Config<'_>) {
    let secret = u128::from_be_bytes(config.secret);
    write!(out, r#"{{"device":"{}","secret":"{secret:032x}"}}"#, config.id);
}

fn temperature(out: &mut Sink<'_>, config: &Config<'_>, hundredths: Option<i32>) {
    let Some(hundredths) = hundredths else {
        return out.put(if config.has(Defect::PrintsNan) { b"nan" } else { b"null" });
    };
    // The sign goes apart, since the whole part of -0.50 has none.
    let signed = if config.has(Defect::LosesSign) { hundredths / 100 } else { hundredths };
    let (sign, size) = (if signed < 0 { "-" } else { "" }, hundredths.unsigned_abs());
    write!(out, "{sign}{}.{:02}", size / 100, size % 100);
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
