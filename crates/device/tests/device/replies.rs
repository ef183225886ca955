use proptest::prelude::*;

use crate::bench::{Bench, seeded};

/// Every legal way to frame `body`, and whether the server must close to end it.
fn framings(body: &str) -> [(String, bool); 7] {
    let length = body.len();
    let chunks: String = body
        .as_bytes()
        .chunks(27)
        .map(|chunk| format!("{:X};a=b\r\n{}\r\n", chunk.len(), str::from_utf8(chunk).unwrap()))
        .collect();
    let padding = " \t".repeat(80);
    [
        (format!("HTTP/1.1 201 Created\r\nContent-Length: {length}\r\n\r\n{body}"), false),
        (format!("HTTP/1.1 200\nCONTENT-LENGTH:{padding}{length}, {length}\n\n{body}"), false),
        (format!("HTTP/1.1 200 é\r\ntransfer-Encoding: Chunked\r\n\r\n{chunks}0\r\n\r\n"), false),
        (
            format!(
                "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n\
                 {chunks}000\r\nTrailer: x\r\n\r\n"
            ),
            false,
        ),
        (format!("HTTP/1.1 204 \r\nSet-Cookie: {}\r\n\r\n", "x".repeat(5_000)), false),
        ("HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204 \r\n\r\n".to_owned(), false),
        (format!("HTTP/1.0 200 OK\r\n\r\n{body}"), true),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_legal_success_ends_at_its_last_byte(body in "[ -~\r\n]{0,900}", piece in 1..300usize) {
        for (reply, needs_close) in framings(&body) {
            let mut bench = Bench::new("");
            bench.next();
            for piece in reply.as_bytes().chunks(piece) {
                prop_assert!(bench.is_open, "{reply}");
                bench.send(piece);
            }
            prop_assert_eq!(bench.is_open, needs_close, "{}", reply);
            bench.hang_up();
            prop_assert_eq!(bench.device.queued(), 0, "{}", reply);
        }
    }

    #[test]
    fn a_damaged_error_page_never_loses_the_reading(at in 12..130usize, noise: Vec<u8>) {
        let mut reply = b"HTTP/1.1 503 \r\nRetry-After: Sun, 06 Nov 1994 08:49:37 GMT\r\n\
            Date: Sun Nov  6 08:49:00 1994\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n"
            .to_vec();
        reply.splice(at..at, noise);
        let mut bench = Bench::new("interval=48h");
        let request = bench.next();
        bench.send(reply);
        bench.hang_up();
        prop_assert_eq!(bench.next(), request);
    }
}

#[test]
fn nonsense_is_not_success() {
    for reply in [
        "<html>200 OK</html>\n",
        "HTTP/1.1 20 OK\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: +0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
    ] {
        let mut bench = Bench::new("");
        bench.next();
        bench.send(reply);
        assert_eq!((bench.is_open, bench.device.queued()), (false, 1), "{reply}");
    }
}

#[test]
fn retry_after_is_obeyed_in_every_form() {
    let wait = |options: &str, retry_after: &str| {
        let mut bench = Bench::new(&format!("interval=48h {options}"));
        bench.next();
        bench.send(format!(
            "HTTP/1.1 429 \r\nretry-after: {retry_after}\r\n\
             Date: Tue, 29 Feb 2028 23:59:00 GMT\r\nContent-Length: 0\r\n\r\n"
        ));
        bench.next();
        bench.now / 1_000
    };
    for (retry_after, seconds) in [
        ("120", 120),
        ("Wed, 01 Mar 2028 00:01:05 GMT", 125),
        ("Wednesday, 01-Mar-28 00:01:05 GMT", 125),
        ("Wed Mar  1 00:01:05 2028", 125),
        ("Mon, 28 Feb 2028 00:00:00 GMT", 0),
        ("soon", 0),
        ("18446744073709551615", 86_400),
    ] {
        assert_eq!(wait("", retry_after), seconds, "{retry_after}");
        assert_eq!(wait("defect=ignores-retry-after", retry_after), 0);
    }
}
