//! The gateway's own binary on the real clock, in front of real servers.

mod others;
mod rest;
mod store;

use grabli_e2e::Pipeline;
use grabli_lab::Lab;

fn pipeline() -> Pipeline {
    Pipeline::new(&Lab::open(|_| ()).unwrap()).unwrap()
}

/// Sorted, since partitions have no order among them.
fn bodies(pipeline: &Pipeline, topic: &str) -> Vec<String> {
    let records = pipeline.read(topic).unwrap().into_iter();
    let mut bodies = Vec::from_iter(records.map(|(_, body)| String::from_utf8(body).unwrap()));
    bodies.sort();
    bodies
}

/// A JSON string of this many bytes.
fn json_of(bytes: usize) -> String {
    let digits = (0..).flat_map(|number: u32| number.to_string().into_bytes()).map(char::from);
    format!("\"{}\"", String::from_iter(digits.take(bytes - 2)))
}
