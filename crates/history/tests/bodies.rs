//! From a body to its readings.

use grabli_history::{Field, Format, Malformed, Message, channel_of};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

/// Each reading as `field=value` words, in the format that the body looks like.
fn read(message: Message<'_>) -> Vec<String> {
    let readings = message.readings(message.format(), None).unwrap();
    let words = |reading: &grabli_history::Reading| {
        let fields = reading.0.keys().filter(|field| field.0 != Field::TARGET);
        Vec::from_iter(fields.map(|it| format!("{}={}", it.0, reading.text(it).unwrap()))).join(" ")
    };
    readings.iter().map(words).collect()
}

fn published(body: &[u8]) -> Vec<String> {
    read(Message::mqtt("t", body))
}

fn posted<'a>(target: &'a str, kind: &'a str, body: &'a [u8]) -> Message<'a> {
    Message::http(target, |name| (name == "content-type").then_some(kind), body)
}

#[test]
fn each_format_is_known_by_its_looks() {
    assert_eq!(published(br#"{"seq":1,"env":{"t":[2,3]}}"#), ["env.t.0=2 env.t.1=3 seq=1"]);
    assert_eq!(published(b"\xa2\x01\x07\x61b\x41\xff"), ["1=7 b=ff"]);
    assert_eq!(published(b"seq=1&name=a%20b"), ["name=a b seq=1"]);
    assert_eq!(published(b"21.5"), ["@body=21.5"]);
    assert_eq!(published(b"\x01\0\0\0"), ["@body=0x01000000"]);
    assert_eq!(read(posted("/update?seq=1", "", b"")), ["seq=1"]);
}

#[test]
fn a_lone_list_is_a_batch_and_the_rest_is_its_envelope() {
    assert_eq!(published(br#"[{"n":1},{"n":2}]"#), ["n=1", "n=2"]);
    assert_eq!(published(br#"{"id":7,"a":{"b":[{"n":1},{"n":2}]}}"#), ["^id=7 n=1", "^id=7 n=2"]);
    assert_eq!(published(br#"{"rows":[[1,20],[2,21]]}"#), ["0=1 1=20", "0=2 1=21"]);
}

#[test]
fn of_two_lists_the_profile_must_name_one() {
    let message = Message::mqtt("t", br#"{"a":[{"n":1},{"n":2}],"b":[{"n":3}]}"#);
    let count = |batch: Option<&Field>| message.readings(Format::Json, batch).unwrap().len();
    assert_eq!((count(None), count(Some(&"a".into()))), (1, 2));
}

#[test]
fn lines_are_readings_only_if_each_is_a_record() {
    assert_eq!(published(b"{\"n\":1}\n{\"n\":2}\n"), ["n=1", "n=2"]);
    assert_eq!(published(b"air,at=a n=1i,t=2.5 99"), ["0=air 1=99 at=a n=1 t=2.5"]);
    assert_eq!(published(b"1,20\r\n2,21\r\n"), ["0=1 1=20", "0=2 1=21"]);
    assert_eq!(published(b"n,t\n1,20"), ["@body=n,t\n1,20"]);
    assert_eq!(published(b"n=1\nt=20"), ["@body=n=1\nt=20"]);
}

#[test]
fn a_body_is_held_to_the_format_that_it_declares() {
    let problem = |kind, body| {
        let message = posted("/", kind, body);
        message.readings(message.format(), None).unwrap_err()
    };
    assert!(matches!(
        problem("application/json; charset=utf-8", b"{\"t\":nan}"),
        Malformed::Json(_)
    ));
    assert!(matches!(problem("application/x-ndjson", b"{}\n{\"a\":\"\"\"}"), Malformed::Json(_)));
    assert!(matches!(problem("application/cbor", b"\xa0\0"), Malformed::Cbor(_)));
    assert_eq!(problem("application/json", b"\"\xd1\""), Malformed::Utf8(1));
}

#[test]
fn a_channel_has_no_numbers_ids_or_query() {
    assert_eq!(channel_of("/v1/dev-17/readings/204?a=1"), "/v#/dev-#/readings/#");
    assert_eq!(channel_of("r/123e4567-e89b-12d3-a456-426614174000/t"), "r/#/t");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_reading_is_the_same_however_it_is_batched(names in vec(".{0,12}", 1..8)) {
        let items: Vec<_> = names.iter().enumerate().map(|(n, name)| json!({"n": n, "name": name})).collect();
        let lines: Vec<_> = items.iter().map(ToString::to_string).collect();
        let alone: Vec<_> = lines.iter().flat_map(|line| published(line.as_bytes())).collect();
        prop_assert_eq!(&published(json!({"all": items}).to_string().as_bytes()), &alone);
        prop_assert_eq!(&read(posted("/", "application/x-ndjson", lines.join("\n").as_bytes())), &alone);
    }

    #[test]
    fn any_body_can_be_read_as_what_it_looks_like(
        body in prop_oneof![vec(any::<u8>(), 0..40), r#"[\[\]{}":,=&1a \n]{0,12}"#.prop_map(String::into_bytes)],
    ) {
        let message = Message::mqtt("t", &body);
        for format in [Format::Json, Format::Cbor, Format::Form, Format::Lines] {
            let _ = message.readings(format, Some(&"a".into()));
        }
        prop_assert!(message.readings(message.format(), None).is_ok());
    }
}
