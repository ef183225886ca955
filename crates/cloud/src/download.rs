//! A file, whole or in one range (RFC 9110 §14).

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use ring::digest;

pub(crate) fn serve(file: &[u8], range: Option<&str>) -> Response {
    let checksum = [("x-checksum-sha256", hex::encode(digest::digest(&digest::SHA256, file)))];
    let span = |part: String| [(header::CONTENT_RANGE, format!("bytes {part}/{}", file.len()))];
    match range.and_then(|range| bounds(range, file.len())) {
        None => (checksum, file.to_vec()).into_response(),
        Some((first, last)) if first <= last && first < file.len() => {
            let part = file[first..=last].to_vec();
            (StatusCode::PARTIAL_CONTENT, checksum, span(format!("{first}-{last}")), part)
                .into_response()
        }
        Some(_) => (StatusCode::RANGE_NOT_SATISFIABLE, span("*".into())).into_response(),
    }
}

/// The first and the last byte. None for a range that a server may ignore.
fn bounds(range: &str, length: usize) -> Option<(usize, usize)> {
    let end = length.checked_sub(1)?;
    match range.strip_prefix("bytes=")?.split_once('-')? {
        ("", suffix) => Some((length.saturating_sub(suffix.parse().ok()?), end)),
        (first, "") => Some((first.parse().ok()?, end)),
        (first, last) => Some((first.parse().ok()?, end.min(last.parse().ok()?))),
    }
}
