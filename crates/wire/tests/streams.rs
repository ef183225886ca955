//! The observers, on streams that are split in any way, and on nonsense.

use grabli_wire::http::{self, Reply, Request};
use grabli_wire::mqtt::{self, Packet, PacketId, Qos, Version, encode};
use grabli_wire::{Framed, MESSAGE_LIMIT};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const REQUESTS: &[u8] = b"POST /a?b HTTP/1.1\r\ncontent-LENGTH: 5\r\n\r\nhello\
    PUT /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhe\r\n3\r\nllo\r\n0\r\nSum: 1\r\n\r\n\
    GET /d HTTP/1.0\r\n\r\n";
/// A CONNECT with a session expiry, a will and a password, and two PUBLISHes that share an alias.
const VERSION_5: &[u8] =
    b"\x10\x20\0\x04MQTT\x05\xc4\0\x3c\x05\x11\0\0\0\x09\0\x01d\0\0\x01w\0\x01!\0\x01u\0\x01p\
    \x32\x0a\0\x01t\0\x07\x03\x23\0\x01a\x39\x07\0\0\x03\x23\0\x01b";

fn requests(pieces: &[&[u8]]) -> Result<Vec<Framed<Request>>, http::Broken> {
    let (mut reader, mut found) = (http::Reader::<Request>::default(), Vec::new());
    for piece in pieces {
        reader.push(piece);
        while let Some(request) = reader.next_request()? {
            found.push(request);
        }
    }
    Ok(found)
}

fn packets(pieces: &[&[u8]]) -> Result<Vec<Framed<Packet>>, mqtt::Broken> {
    let (mut reader, mut found) = (mqtt::Reader::default(), Vec::new());
    for piece in pieces {
        reader.push(piece);
        while let Some(packet) = reader.next_packet()? {
            found.push(packet);
        }
    }
    Ok(found)
}

fn reply(bytes: &[u8], to_head: bool, closed: bool) -> Option<Vec<u8>> {
    let mut reader = http::Reader::<Reply>::default();
    reader.push(bytes);
    reader.next_reply(to_head, closed).ok().flatten().map(|reply| reply.body)
}

fn split<'a>(mut bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut cut = |at: &Index| bytes.split_off(..at.index(bytes.len().min(40) + 1)).unwrap();
    let mut pieces: Vec<_> = cuts.iter().map(&mut cut).collect();
    pieces.push(bytes);
    pieces
}

fn damaged(bytes: &[u8], changes: &[(Index, u8)]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    bytes
}

#[test]
fn a_request_ends_by_its_length_its_chunks_or_its_head() {
    let found = requests(&[REQUESTS]).unwrap();
    let seen = found.iter().map(|it| (it.message.path(), &it.message.body[..]));
    assert_eq!(Vec::from_iter(seen), [("/a", &b"hello"[..]), ("/c", b"hello"), ("/d", b"")]);
    assert_eq!(Vec::from_iter(found.into_iter().flat_map(|it| it.raw)), REQUESTS);
}

#[test]
fn a_reply_with_no_length_ends_at_the_close_unless_it_has_no_body() {
    let open_ended = b"HTTP/1.1 200 OK\r\n\r\nyes";
    assert_eq!(reply(open_ended, false, false), None);
    assert_eq!(reply(open_ended, false, true).unwrap(), b"yes");
    assert_eq!(reply(b"HTTP/1.1 204 No Content\r\n\r\n", false, false).unwrap(), b"");
    assert_eq!(reply(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", true, false).unwrap(), b"");
}

#[test]
fn version_5_has_its_properties_read_and_its_aliases_resolved() {
    let found: Vec<_> = packets(&[VERSION_5]).unwrap().into_iter().map(|it| it.message).collect();
    let [Packet::Connect(connect), Packet::Publish(first), Packet::Publish(second)] = &found[..]
    else {
        panic!("{found:?}")
    };
    assert_eq!((connect.version, connect.keep_alive_seconds), (Version::V5, 60));
    assert!(connect.persistent);
    assert_eq!(connect.will_topic.as_deref(), Some("w"));
    assert_eq!(connect.password.as_deref(), Some(&b"p"[..]));
    assert_eq!((first.qos, first.id), (Qos::AtLeastOnce, Some(PacketId(7))));
    assert_eq!((&*second.topic, second.dup, second.retain), ("t", true, true));
}

#[test]
fn what_passes_a_limit_is_refused_before_it_is_held() {
    let post = |rest: &str| requests(&[b"POST / HTTP/1.1\r\n", rest.as_bytes()]);
    let length = |length| post(&format!("Content-Length: {length}\r\n\r\n"));
    assert_eq!(length(MESSAGE_LIMIT), Ok(vec![]));
    assert_eq!(length(MESSAGE_LIMIT + 1), Err(http::Broken::EndlessBody));
    let chunk = "Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n";
    assert_eq!(post(chunk), Err(http::Broken::EndlessBody));
    assert_eq!(post(&"a".repeat(http::HEAD_LIMIT)), Err(http::Broken::EndlessHead));
    assert_eq!(post(&"a: b\r\n".repeat(200)), Err(http::Broken::EndlessHead));
    assert_eq!(packets(&[b"\x30\xff\xff\xff\x7f"]), Err(mqtt::Broken::Endless));
    assert!(matches!(packets(&[b"\x30\xff\xff\xff\xff"]), Err(mqtt::Broken::Syntax(_))));
}

#[test]
fn filters_match_as_the_specification_shows() {
    for (filter, topic, matches) in [
        ("sport/#", "sport", true),
        ("sport/#", "sport/tennis/player1", true),
        ("sport/+", "sport", false),
        ("sport/+", "sport/", true),
        ("+", "/finance", false),
        ("+/+", "/finance", true),
    ] {
        assert_eq!(mqtt::filter_matches(filter, topic), matches, "{filter} {topic}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_split_gives_the_same_requests_or_the_same_error(
        cuts in vec(any::<Index>(), 0..30),
        changes in vec(any::<(Index, u8)>(), 0..3),
    ) {
        let stream = damaged(REQUESTS, &changes);
        prop_assert_eq!(requests(&split(&stream, &cuts)), requests(&[&stream]));
    }

    #[test]
    fn any_split_gives_the_same_packets_or_the_same_error(
        cuts in vec(any::<Index>(), 0..30),
        changes in vec(any::<(Index, u8)>(), 0..3),
    ) {
        let stream = damaged(VERSION_5, &changes);
        prop_assert_eq!(packets(&split(&stream, &cuts)), packets(&[&stream]));
    }

    #[test]
    fn a_publish_is_read_as_it_was_written(id: u16, topic in ".{1,20}", payload in vec(any::<u8>(), 0..300)) {
        let found = packets(&[&encode::publish(PacketId(id), &topic, &payload, false)]).unwrap();
        let Packet::Publish(publish) = &found[0].message else { panic!("{found:?}") };
        prop_assert_eq!((publish.id, &publish.topic, &publish.payload), (Some(PacketId(id)), &topic, &payload));
    }

    #[test]
    fn arbitrary_bytes_never_panic_and_are_kept_as_they_came(bytes in vec(any::<u8>(), 0..64)) {
        let _ = (requests(&[&bytes]), reply(&bytes, false, true));
        let raw = packets(&[&bytes]).unwrap_or_default().into_iter().flat_map(|it| it.raw);
        prop_assert!(bytes.starts_with(&Vec::from_iter(raw)));
    }
}
