//! A raw binary has no header, so all that can be done is to recognise other things.

use super::{Layout, OTHER_WAYS, Segment, Vectors};
use crate::board::Span;

/// An error continues a sentence that starts with the file's name.
pub(super) fn layout(bytes: &[u8]) -> Result<Layout, String> {
    if let Some(what) = other_format(bytes) {
        return Err(what);
    }
    Vectors::at(bytes).ok_or("is too short to be firmware")?.check()?;
    let length = bytes.len().try_into().map_err(|_| "is too large to be firmware")?;
    let span = Span { start: 0, length };
    let segment = Segment { stored: span, used: span, in_file: 0..bytes.len() };
    Ok(Layout { segments: vec![segment], ..Layout::default() })
}

/// None of these starts with an aligned stack pointer below the peripherals.
fn other_format(bytes: &[u8]) -> Option<String> {
    let convert = |format, option| {
        format!(
            "is in {format} format. Give the ELF file, or convert it with \
             `objcopy -I {option} -O binary`"
        )
    };
    let start = &bytes[..bytes.len().min(512)];
    let is_text = start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
        && start.utf8_chunks().count() == 1;
    Some(match bytes {
        [] => "is empty".into(),
        [b':', ..] if is_text => convert("Intel HEX", "ihex"),
        [b'S', b'0'..=b'3', ..] if is_text => convert("Motorola S-record", "srec"),
        [b'U', b'F', b'2', b'\n', ..] => "is in UF2 format. Give the ELF file instead".into(),
        [b'M', b'Z', ..] if !is_text => "is a Windows program, not firmware".into(),
        // The magic byte, then the number of segments.
        [0xe9, 1..=16, ..] => {
            format!("is an ESP32 or ESP8266 image, and such images do not boot here. {OTHER_WAYS}")
        }
        _ if is_text => "is text, not an ELF file or a raw binary".into(),
        _ => return None,
    })
}
