use sha2::{Digest, Sha256};

use crate::bench::Bench;

fn file(seed: u8) -> Vec<u8> {
    (0..16_000u32).map(|at| (at % 251) as u8 ^ seed).collect()
}

fn started(options: &str) -> Bench<'static> {
    let mut bench = Bench::new(&format!("download=yes {options}"));
    assert!(bench.answer(201).starts_with("POST /v1/readings "));
    bench
}

/// Waits for a request for a piece, and returns where that starts, and the right reply.
fn piece(bench: &mut Bench<'_>, file: &[u8]) -> (usize, Vec<u8>) {
    let request = bench.next();
    assert!(request.starts_with("GET /v1/firmware "), "{request}");
    let range = request.split_once("Range: bytes=").unwrap().1.trim_end();
    let (start, last) = range.split_once('-').unwrap();
    let (start, last) =
        (start.parse().unwrap(), last.parse::<usize>().unwrap().min(file.len() - 1));
    let range = format!("206 \r\nContent-Range: bytes {start}-{last}/{}", file.len());
    (start, reply(&range, file, &file[start..=last]))
}

fn reply(status: &str, file: &[u8], body: &[u8]) -> Vec<u8> {
    let (checksum, length) = (Sha256::digest(file), body.len());
    let head = format!(
        "HTTP/1.1 {status}\r\nX-Checksum-SHA256: {checksum:x}\r\nContent-Length: {length}\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}

fn serve(bench: &mut Bench<'_>, file: &[u8], pieces: usize) -> Vec<usize> {
    let one = |_| {
        let (start, reply) = piece(bench, file);
        bench.send(reply);
        start
    };
    (0..pieces).map(one).collect()
}

#[test]
fn a_download_resumes_after_a_cut_and_happens_once() {
    let mut bench = started("");
    serve(&mut bench, &file(0), 1);
    let (_, reply) = piece(&mut bench, &file(0));
    bench.send(&reply[..reply.len() - 96]);
    bench.hang_up();
    assert_eq!(serve(&mut bench, &file(0), 2), [8_096, 12_192]);
    assert_eq!(bench.console.last().unwrap(), "download accepted");
    assert!((0..5).all(|_| bench.answer(201).starts_with("POST ")));
}

#[test]
fn a_flipped_byte_is_caught_unless_the_hash_is_skipped() {
    let spoilt = |options| {
        let mut bench = started(options);
        let (_, mut reply) = piece(&mut bench, &file(0));
        reply[1_000] ^= 1;
        bench.send(reply);
        serve(&mut bench, &file(0), 3);
        bench
    };
    assert_eq!(spoilt("defect=skips-hash").console[1..], ["download accepted"]);
    let mut bench = spoilt("");
    assert_eq!(serve(&mut bench, &file(0), 4), [0, 4_096, 8_192, 12_288]);
    assert_eq!(bench.console[1..], ["download rejected", "download accepted"]);
    assert!(bench.now > 0);
}

#[test]
fn a_file_that_changes_is_fetched_from_its_start() {
    let mut bench = started("");
    serve(&mut bench, &file(0), 2);
    assert_eq!(serve(&mut bench, &file(1), 5), [8_192, 0, 4_096, 8_192, 12_288]);
    assert!(bench.said("download accepted"));
}

#[test]
fn a_server_may_ignore_the_range_but_not_the_checksum() {
    let mut bench = started("");
    bench.answer(200);
    serve(&mut bench, &file(0), 1);
    bench.next();
    bench.send(reply("200 OK", &file(0), &file(0)));
    assert_eq!(bench.console[1..], ["download rejected", "download accepted"]);
}

#[test]
fn a_failing_download_backs_off_and_holds_no_reading_up() {
    for status in [206, 404, 416, 503] {
        let (mut bench, mut attempts) = (started(""), 0);
        while bench.now < 3_600_000 {
            if bench.next().starts_with("POST ") {
                assert_eq!(bench.now % 60_000, 0);
                bench.send(crate::bench::CREATED);
            } else {
                attempts += 1;
                assert!(attempts < 50, "{status}");
                bench.send(reply(&status.to_string(), &[], &[]));
            }
        }
        assert!(attempts > 10 && !bench.said("download accepted"), "{status}");
    }
}
